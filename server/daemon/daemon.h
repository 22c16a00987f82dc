// rooftuned.
#ifndef ROOFTUNE_SERVER_DAEMON_DAEMON_H_
#define ROOFTUNE_SERVER_DAEMON_DAEMON_H_

#include "kernels/catalog/catalog.h"

namespace rooftune {

// The whole program, over these routines. It runs until SIGINT or SIGTERM, and returns the exit
// status. Its workers are the same program, so `main` must give each run the same catalog.
int DaemonMain(int argc, char** argv, const Catalog& catalog);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_DAEMON_DAEMON_H_
