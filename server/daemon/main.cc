#include "server/daemon/daemon.h"

int main(int argc, char** argv) {
  return rooftune::DaemonMain(argc, argv, rooftune::Catalog::Standard());
}
