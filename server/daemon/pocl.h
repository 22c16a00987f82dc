// The settings that the daemon and its workers give PoCL.
#ifndef ROOFTUNE_SERVER_DAEMON_POCL_H_
#define ROOFTUNE_SERVER_DAEMON_POCL_H_

namespace rooftune {

// Changes the environment, so it must come before any thread starts.
void ConfigurePocl();

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_DAEMON_POCL_H_
