// Tuning on one device: builds its selector, workers and job thread, and answers requests with
// them.
#ifndef ROOFTUNE_SERVER_TUNER_DEVICE_TUNER_H_
#define ROOFTUNE_SERVER_TUNER_DEVICE_TUNER_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/device/program_cache.h"
#include "server/records/device_caches.h"
#include "server/select/miss_tracker.h"
#include "server/select/stand_ins.h"
#include "server/select/usage_tracker.h"
#include "server/tuner/compile_queue.h"
#include "server/tuner/job_thread.h"
#include "server/tuner/kernel_source.h"
#include "server/tuner/options.h"

namespace rooftune {

// Counts since the daemon started.
struct DeviceCounters {
  std::array<int64_t, v1::Origin_ARRAYSIZE> lookups{};
  int64_t worker_restarts = 0;
  JobCounters jobs;
};

// Thread-safe.
class DeviceTuner {
 public:
  // What the tuners of all devices share. It must outlive them.
  struct Shared {
    const Catalog& catalog;
    const ProgramCache& programs;
    const ResultStore& store;
    JobQueue& jobs;
    MissTracker& misses;
    UsageTracker& usage;
    KeyLeases* leases;  // Null outside a fleet.
    std::function<std::vector<DeviceTuner*>(const DeviceSlot&)> identical_to;
  };

  // The queue must be shut down before the tuner is destroyed.
  DeviceTuner(DeviceSlot& slot, DeviceCaches& caches, const Shared& shared,
              const TunerOptions& options);

  const DeviceSlot& slot() const { return slot_; }
  std::shared_ptr<const v1::Roofline> roofline() const { return caches_.roofline.Get(); }
  void AwaitRoofline() const { thread_.AwaitRoofline(); }
  DeviceCounters Counters() const;
  void JoinJobThread() { thread_.Join(); }

  // The daemon's other devices of this model and driver. Those that are idle share its jobs'
  // trials.
  std::vector<DeviceTuner*> IdenticalDevices() const { return shared_.identical_to(slot_); }
  bool CanHelp() const { return thread_.has_started() && !slot_.device().health().lost(); }

  // For the jobs of users' kernels.
  TuningCache& records() { return caches_.records; }
  WorkerPool& workers() { return workers_; }
  int compile_jobs() const { return compile_jobs_; }

  // As in KernelSource.
  absl::StatusOr<Selection> SelectToRun(const ProblemPtr& problem, const Lookup& lookup);
  void CountUse(const ProblemPtr& problem, const Selection& selection, v1::Policy policy);

  // Readies the kernel that SelectToRun would give, without a search.
  absl::StatusOr<Selection> Warm(const ProblemPtr& problem, const ShouldStop& should_stop);

  // Waits for a search only if the policy says so, and for a worker only if `verified` is set.
  absl::StatusOr<Selection> Select(const ProblemPtr& problem, const Lookup& lookup, bool verified);
  // What Select would name under the daemon's policy, if it did not wait.
  absl::StatusOr<v1::Choice> Peek(const Problem& problem);
  absl::StatusOr<v1::ExplainResponse> Explain(const Problem& problem);

  // These two ignore `request.query`.
  absl::StatusOr<Selection> Tune(const ProblemPtr& problem, const v1::TuneRequest& request,
                                 const JobQueue::Watcher& watch, const ShouldStop& should_stop);
  // A pin is refused unless its kernel can run the problem and passes verification, and a ban if it
  // would leave the problem with no kernel.
  absl::Status SetRule(const ProblemPtr& problem, const v1::SetRuleRequest& request,
                       const ShouldStop& should_stop);
  // Returns how many records it deleted.
  absl::StatusOr<int> Forget(const Problem& problem);
  absl::StatusOr<int> ForgetUserKey(const std::string& key);

 private:
  v1::Policy Resolve(v1::Policy policy) const;
  absl::StatusOr<SelectOptions> OptionsFor(const Lookup& lookup) const;
  TuningTask TaskFor(const ProblemPtr& problem, v1::Level level) const;
  // Refuses a problem whose kernel, of those that `options` allow, would run for too long.
  absl::StatusOr<Selection> SelectWithinLimit(const Problem& problem, const SelectOptions& options);
  // A stand-in while `best` is compiled, or else `best`. It also has the problem's spare compiled.
  Selection WithoutWaiting(const Problem& problem, Selection best);
  absl::StatusOr<Selection> SelectReady(const ProblemPtr& problem, const Lookup& lookup);
  absl::Status TuneForLookup(const ProblemPtr& problem, const ShouldStop& should_stop);
  absl::StatusOr<Selection> SelectVerified(const Problem& problem, SelectOptions options,
                                           const ShouldStop& should_stop);
  std::unique_ptr<Profiler> MakeProfiler(ShouldStop should_stop, bool with_helpers);
  JobOutcome RunJob(const TuningTask& task, Profiler& profiler, const RunControl& control);

  DeviceSlot& slot_;
  DeviceCaches& caches_;
  const Shared shared_;
  const TunerOptions options_;
  const JobDevice job_device_;
  const int compile_jobs_;
  const Planner planner_;
  KernelSelector selector_;
  StandIns stand_ins_{planner_, selector_};
  WorkerPool workers_;
  VariantVerifier verifier_;
  CompileQueue compiles_;
  const JobRunner runner_;
  LoadDetector load_;  // Used by the job thread alone.
  std::array<std::atomic<int64_t>, v1::Origin_ARRAYSIZE> lookups_;
  JobThread thread_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_DEVICE_TUNER_H_
