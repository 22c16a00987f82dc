// What clients may ask of the daemon.
#ifndef ROOFTUNE_SERVER_COMPUTE_LIMITS_H_
#define ROOFTUNE_SERVER_COMPUTE_LIMITS_H_

#include <cstddef>

namespace rooftune {

struct ComputeLimits {
  size_t workspaces = 1024;
  size_t tensors = 100'000;  // In one workspace, and under shared names.
  size_t steps = 4096;       // In one batch.
  // A launch cannot be cancelled, and a view of a few bytes can ask for hours of work.
  double operation_seconds = 60;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_COMPUTE_LIMITS_H_
