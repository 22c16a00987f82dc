// All that running clients' operations needs of the tuner.
#ifndef ROOFTUNE_SERVER_TUNER_KERNEL_SOURCE_H_
#define ROOFTUNE_SERVER_TUNER_KERNEL_SOURCE_H_

#include <string>

#include "absl/status/statusor.h"
#include "kernels/core/problem.h"
#include "rooftune/v1/tuning.pb.h"
#include "server/device/device_slot.h"
#include "server/device/should_stop.h"
#include "server/select/selection.h"

namespace rooftune {

struct Lookup {
  v1::Policy policy = v1::POLICY_UNSPECIFIED;
  std::string forced_kernel;  // A kernel id, or empty.
  ShouldStop should_stop = [] { return false; };
  bool may_stand_in = false;  // For SelectToRun: whether a slower kernel may save a compile.
};

// Implementations are thread-safe.
class KernelSource {
 public:
  virtual ~KernelSource() = default;

  // The best kernel that a worker has compiled and verified, which may take a second or two. Calls
  // from several threads compile in parallel. A problem that is too large for the device, or would
  // run past --max-operation-seconds, is RESOURCE_EXHAUSTED.
  virtual absl::StatusOr<Selection> SelectToRun(const DeviceSlot& device, const ProblemPtr& problem,
                                                const Lookup& lookup) = 0;

  // Counts one use of a selection, and queues a job if its key needs one and the policy allows it.
  // For a tuned key it takes no lock.
  virtual void CountUse(const DeviceSlot& device, const ProblemPtr& problem,
                        const Selection& selection, v1::Policy policy) = 0;

  // The least time that the device's roofline allows for this much work.
  virtual v1::Bound BoundOn(const DeviceSlot& device, const Cost& cost) const = 0;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_KERNEL_SOURCE_H_
