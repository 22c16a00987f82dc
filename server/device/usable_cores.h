// How many of the host's cores the process may run on.
#ifndef ROOFTUNE_SERVER_DEVICE_USABLE_CORES_H_
#define ROOFTUNE_SERVER_DEVICE_USABLE_CORES_H_

#include <sched.h>

namespace rooftune {

inline int UsableCores() {
  cpu_set_t cores = {};
  sched_getaffinity(0, sizeof cores, &cores);
  return CPU_COUNT(&cores);
}

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_DEVICE_USABLE_CORES_H_
