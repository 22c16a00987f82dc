// The catalog, applied to one device: plans, guesses and estimates of time.
#ifndef ROOFTUNE_SERVER_SELECT_PLANNER_H_
#define ROOFTUNE_SERVER_SELECT_PLANNER_H_

#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/catalog/catalog.h"
#include "server/records/roofline_cache.h"

namespace rooftune {

// Thread-safe.
class Planner {
 public:
  // `catalog` and `roofline` must outlive it.
  Planner(const Catalog& catalog, v1::DeviceInfo device, RooflineCache& roofline)
      : catalog_(catalog), device_(std::move(device)), roofline_(roofline) {}

  const Catalog& catalog() const { return catalog_; }
  // With the rates that have been measured so far, for the routines' guesses. They are rounded,
  // so that like devices guess alike.
  v1::DeviceInfo MeasuredDevice() const;
  // Superseded when bounds and guesses may have changed.
  ChangeTracker::Watch WatchRoofline() const { return roofline_.Watch(); }

  absl::StatusOr<v1::LaunchPlan> Prepare(const Problem& problem, const v1::Blueprint& blueprint,
                                         Alignment alignment = Alignment::kUse) const {
    return catalog_.Prepare(problem, device_, blueprint, /*force_wide=*/false, alignment);
  }

  std::optional<v1::Blueprint> Spare(const Problem& problem) const {
    return catalog_.Spare(problem, device_);
  }

  // RESOURCE_EXHAUSTED unless each of the problem's tensors fits in one of the device's buffers.
  absl::Status CheckFits(const Problem& problem) const;

  v1::Bound Bound(const Problem& problem) const;

  // About the least time that any kernel takes: the bound, or the time to load every broadcast
  // element. Until the roofline is measured, it assumes a very slow device.
  double LeastSeconds(const Problem& problem) const;
  // The time that this routine's best guess expects, or with an empty name, the best of any.
  double GuessedSeconds(const Problem& problem, const std::string& routine = "") const;
  // The time that the chosen kernel should take, by its timing and its routine's guess.
  double ExpectedSeconds(const Problem& problem, const v1::Choice& choice) const;

 private:
  const Catalog& catalog_;
  const v1::DeviceInfo device_;
  RooflineCache& roofline_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_SELECT_PLANNER_H_
