// Kernels that are ready to launch, by problem.
#ifndef ROOFTUNE_SERVER_COMPUTE_KERNEL_CACHE_H_
#define ROOFTUNE_SERVER_COMPUTE_KERNEL_CACHE_H_

#include <memory>
#include <string>
#include <tuple>

#include "absl/status/statusor.h"
#include "kernels/runtime/executable.h"
#include "server/tuner/choice_memo.h"
#include "server/tuner/tuner.h"

namespace rooftune {

struct ReadyKernel {
  ProblemPtr problem;
  Selection selection;  // Without its plan, which the executable has.
  std::shared_ptr<const Executable> executable;
  double expected_seconds = 0;
};

// Spares a repeated operation its validation, choice and planning, which take longer than a small
// kernel runs. Thread-safe.
class KernelCache {
 public:
  explicit KernelCache(Tuner& tuner) : tuner_(tuner) {}

  // A verified kernel, in the context of `device`. Each call counts as a use of its key.
  absl::StatusOr<std::shared_ptr<const ReadyKernel>> Get(Station& station, Device& device,
                                                         const v1::Problem& problem,
                                                         const Lookup& lookup);

 private:
  // Identical devices share a ledger, and no executable.
  using Signature = std::tuple<const Device*, v1::Policy, std::string, std::string>;

  absl::StatusOr<ReadyKernel> Make(Station& station, Device& device, const v1::Problem& problem,
                                   Lookup lookup) const;

  Tuner& tuner_;
  ChoiceMemo<Signature, ReadyKernel> ready_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_COMPUTE_KERNEL_CACHE_H_
