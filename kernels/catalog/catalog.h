// The routines that exist.
#ifndef ROOFTUNE_KERNELS_CATALOG_CATALOG_H_
#define ROOFTUNE_KERNELS_CATALOG_CATALOG_H_

#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/routine.h"

namespace rooftune {

// Immutable and thread-safe.
class Catalog {
 public:
  explicit Catalog(std::vector<RoutinePtr> routines) : routines_(std::move(routines)) {}

  // Every routine of every operation.
  static const Catalog& Standard();

  const std::vector<RoutinePtr>& routines() const { return routines_; }

  // Null if no routine has this name.
  const Routine* Find(std::string_view name) const;
  // The one spelling of a blueprint that records and rules use: see RoutineHistory.
  v1::Blueprint Canonical(const v1::Blueprint& blueprint) const;

  // Routine::Prepare, by the blueprint's routine.
  absl::StatusOr<v1::LaunchPlan> Prepare(const Problem& problem, const v1::DeviceInfo& device,
                                         const v1::Blueprint& blueprint, bool force_wide = false,
                                         Alignment alignment = Alignment::kUse) const;

  // All routines' guesses, by the efficiency that they expect, but see Guess::for_any_size. Prepare
  // may refuse some.
  using RankedGuesses = std::multimap<double, v1::Blueprint, std::greater<>>;
  RankedGuesses Guesses(const Problem& problem, const v1::DeviceInfo& device) const;

  // The same, as a list: the most promising first.
  std::vector<v1::Blueprint> Infer(const Problem& problem, const v1::DeviceInfo& device) const;

  // See Routine::Spare.
  std::optional<v1::Blueprint> Spare(const Problem& problem, const v1::DeviceInfo& device) const;

  // The plan of the first guess that Prepare accepts, or else the last one's refusal.
  absl::StatusOr<v1::LaunchPlan> PrepareInferred(const Problem& problem,
                                                 const v1::DeviceInfo& device) const;

 private:
  std::vector<RoutinePtr> routines_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_CATALOG_CATALOG_H_
