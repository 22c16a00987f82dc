// The kernel that was chosen for a problem.
#ifndef ROOFTUNE_SERVER_SELECT_SELECTION_H_
#define ROOFTUNE_SERVER_SELECT_SELECTION_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/core/plan_builder.h"
#include "rooftune/v1/record.pb.h"
#include "server/records/change_tracker.h"

namespace rooftune {

// What one line of UsageTracker has counted.
struct UsageCounter {
  std::atomic<int64_t> calls = 0;
  std::atomic<double> lost_seconds = 0;
  std::atomic<double> stall_seconds = 0;
};

struct Selection {
  // Whether the choice still stands. It takes no lock, so it can be asked before each launch.
  Freshness freshness() const {
    Freshness worst = stands_in ? Freshness::kSuperseded : Freshness::kCurrent;
    for (const ChangeTracker::Watch& watch : watches) {
      worst = std::max(worst, watch.freshness());
    }
    return worst;
  }

  // What one run is expected to take beyond its bound.
  double lost_seconds() const {
    return std::max(expected_seconds - choice.problem_bound().seconds(), 0.0);
  }

  v1::Choice choice;  // With its plan and the programs' source.
  // Whether the key is not tuned: it has neither a pin nor a current record whose winner may run.
  bool miss = false;
  // Whether its record only needs timing on this node: it is stale, or few nodes have timed it.
  bool wants_retiming = false;
  bool retimes_exact_shape = false;  // Whether that is the record of this shape, not of its key.
  bool stands_in = false;            // Whether it only saves waiting for a better kernel's compile.
  Alignment alignment = Alignment::kUse;      // What the plan was made with.
  double expected_seconds = 0;                // An estimate for one run.
  std::vector<ChangeTracker::Watch> watches;  // Of everything that the choice depends on.
  std::shared_ptr<UsageCounter> usage;        // Null unless it was selected to run.
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_SELECT_SELECTION_H_
