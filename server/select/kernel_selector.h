// Chooses the kernel for a problem. This is the hot path: it waits for no device, compiler or hub.
#ifndef ROOFTUNE_SERVER_SELECT_KERNEL_SELECTOR_H_
#define ROOFTUNE_SERVER_SELECT_KERNEL_SELECTOR_H_

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/records/tuning_cache.h"
#include "server/records/verdict_cache.h"
#include "server/select/planner.h"
#include "server/select/selection.h"

namespace rooftune {

struct SelectOptions {
  // Choose from what was known at the key's first such lookup, so that its results keep their
  // bits. That lasts until the key's choices are revoked, or it is among the least recently used.
  bool frozen = false;
  std::optional<v1::Blueprint> forced;  // Take this one, or say why it cannot run.
  std::set<std::string> excluded;       // Kernel ids to pass over.
  Alignment alignment = Alignment::kUse;
};

// Thread-safe.
class KernelSelector {
 public:
  static constexpr size_t kMaxFrozenKeys = 16384;

  // The references must outlive it.
  KernelSelector(std::string device_id, const Planner& planner, TuningCache& records,
                 VerdictCache& verdicts)
      : device_id_(std::move(device_id)),
        planner_(planner),
        records_(records),
        verdicts_(verdicts) {}

  // Takes the first blueprint that can run the problem, is not banned and has not failed
  // verification, from:
  //   1. the pin;
  //   2. the record of the exact shape, and then the key's: tuned, else shared, else stale;
  //   3. the key's records from other drivers;
  //   4. for a fused problem, its anchor's record;
  //   5. the nearest keys' records;
  //   6. the routines' guesses.
  absl::StatusOr<Selection> Select(const Problem& problem, const SelectOptions& options = {});

  // Whether the record exists, and its winner can run, is not banned, and has not failed a check.
  bool WinnerMayRun(const v1::Record* record, const KeyRecords& known) const;
  // Whether so few nodes have timed a shared record's winner that this one should too.
  bool NeedsWitness(const v1::Record& shared) const;

 private:
  class Shortlist;

  // What a choice is made from.
  struct Snapshot {
    KeyRecordsPtr known;
    KeyRecordsPtr anchor;  // Null unless the problem is fused and not tuned.
    v1::DeviceInfo device;
    std::vector<ChangeTracker::Watch> watches;  // The key's is the first.
  };

  absl::StatusOr<Snapshot> TakeSnapshot(const Problem& problem);
  absl::StatusOr<Snapshot> FrozenSnapshot(const Problem& problem);
  // Steps 1 and 2, which also decide whether the key needs a job.
  void OfferOwnRecords(const Problem& problem, const KeyRecords& known, Shortlist& shortlist,
                       Selection& selection) const;
  void OfferEstimates(const Problem& problem, const Snapshot& snapshot, Shortlist& shortlist) const;

  const std::string device_id_;
  const Planner& planner_;
  TuningCache& records_;
  VerdictCache& verdicts_;
  absl::Mutex mutex_;
  LruCache<std::string, Snapshot> frozen_ ABSL_GUARDED_BY(mutex_){kMaxFrozenKeys};
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_SELECT_KERNEL_SELECTOR_H_
