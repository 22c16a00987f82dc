// Clients' tensors, and the operations on them.
#ifndef ROOFTUNE_SERVER_COMPUTE_ENGINE_H_
#define ROOFTUNE_SERVER_COMPUTE_ENGINE_H_

#include <string>

#include "server/compute/kernel_cache.h"
#include "server/compute/limits.h"
#include "server/compute/shared_tensors.h"
#include "server/compute/workspaces.h"

namespace rooftune {

// What all calls share. Each part is thread-safe.
struct Engine {
  // `stations` and `tuner` must outlive it.
  Engine(const Stations& stations, Tuner& tuner, const ComputeLimits& limits)
      : stations(stations),
        limits(limits),
        kernels(tuner),
        shared(limits.tensors),
        workspaces(limits) {}

  // An empty selector means the workspace's own.
  absl::StatusOr<Station*> StationFor(const Workspace& workspace,
                                      const std::string& selector) const {
    return selector.empty() ? &workspace.home() : stations.Find(selector);
  }

  const Stations& stations;
  const ComputeLimits limits;
  KernelCache kernels;
  SharedTensors shared;
  Workspaces workspaces;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_COMPUTE_ENGINE_H_
