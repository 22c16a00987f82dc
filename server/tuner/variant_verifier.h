// Has workers compile and verify variants, and remembers the verdicts.
#ifndef ROOFTUNE_SERVER_TUNER_VARIANT_VERIFIER_H_
#define ROOFTUNE_SERVER_TUNER_VARIANT_VERIFIER_H_

#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "kernels/core/plan_builder.h"
#include "server/records/verdict_cache.h"
#include "server/worker/worker_pool.h"

namespace rooftune {

// Thread-safe.
class VariantVerifier {
 public:
  // The references must outlive it.
  VariantVerifier(const DeviceSlot& slot, WorkerPool& workers, VerdictCache& verdicts)
      : slot_(slot), workers_(workers), verdicts_(verdicts) {}

  // The verdict on the plan's variant. If there is none yet, a worker compiles and verifies it,
  // once for all who ask. `expected_seconds` is for a run of the plan's own problem, in case no
  // smaller one reaches the variant.
  absl::Status Verify(const v1::LaunchPlan& plan, double expected_seconds, Borrower borrower,
                      const ShouldStop& should_stop, Alignment alignment = Alignment::kUse);

  // Has a worker compile those of the plan's programs that are in no cache, since a compiler can
  // crash its process.
  absl::Status Precompile(const v1::LaunchPlan& plan, Alignment alignment,
                          const ShouldStop& should_stop);

 private:
  absl::Status VerifyInWorker(const v1::Candidate& candidate, double expected_seconds,
                              Borrower borrower, const ShouldStop& should_stop);

  const DeviceSlot& slot_;
  WorkerPool& workers_;
  VerdictCache& verdicts_;
  absl::Mutex mutex_;
  absl::CondVar finished_;
  std::set<std::string> verifying_ ABSL_GUARDED_BY(mutex_);  // Variants.
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_VARIANT_VERIFIER_H_
