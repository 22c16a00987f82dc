#include "kernels/catalog/catalog.h"

#include <algorithm>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "kernels/catalog/operations.h"
#include "kernels/core/failure.h"

namespace rooftune {

const Catalog& Catalog::Standard() {
  static const Catalog* const standard = [] {
    std::vector<RoutinePtr> routines;
    for (const Operation& operation : AllOperations()) {
      std::ranges::copy(operation.routines(), std::back_inserter(routines));
    }
    return new Catalog(std::move(routines));
  }();
  return *standard;
}

const Routine* Catalog::Find(std::string_view name) const {
  const auto found = std::ranges::find(routines_, name, &Routine::name);
  return found == routines_.end() ? nullptr : found->get();
}

v1::Blueprint Catalog::Canonical(const v1::Blueprint& blueprint) const {
  const Routine* const routine = Find(blueprint.routine());
  return routine == nullptr ? blueprint : routine->BlueprintFor(SettingsOf(blueprint));
}

absl::StatusOr<v1::LaunchPlan> Catalog::Prepare(const Problem& problem,
                                                const v1::DeviceInfo& device,
                                                const v1::Blueprint& blueprint, bool force_wide,
                                                Alignment alignment) const {
  const Routine* const routine = Find(blueprint.routine());
  if (routine == nullptr) {
    return InvalidConfig(
        absl::StrFormat("unknown routine \"%s\"", absl::CHexEscape(blueprint.routine())));
  }
  return routine->Prepare(problem, device, blueprint, force_wide, alignment);
}

Catalog::RankedGuesses Catalog::Guesses(const Problem& problem,
                                        const v1::DeviceInfo& device) const {
  constexpr double kLeastShareForAnySize = 0.5;
  RankedGuesses ranked;
  std::optional<RankedGuesses::iterator> general;  // The best guess that is for any size.
  for (const RoutinePtr& routine : routines_) {
    if (!routine->Handles(problem)) continue;
    for (const Guess& guess : routine->Infer(problem, device)) {
      const auto added = ranked.emplace(guess.efficiency, routine->BlueprintFor(guess.settings));
      if (guess.for_any_size && (!general || guess.efficiency > (*general)->first)) general = added;
    }
  }
  if (general && (*general)->first >= kLeastShareForAnySize * ranked.begin()->first) {
    const double best = ranked.begin()->first;
    auto promoted = ranked.extract(*general);
    promoted.key() = best;
    ranked.insert(ranked.begin(), std::move(promoted));  // The hint puts it before its equals.
  }
  return ranked;
}

std::vector<v1::Blueprint> Catalog::Infer(const Problem& problem,
                                          const v1::DeviceInfo& device) const {
  std::vector<v1::Blueprint> blueprints;
  for (auto& [efficiency, blueprint] : Guesses(problem, device)) {
    blueprints.push_back(std::move(blueprint));
  }
  return blueprints;
}

std::optional<v1::Blueprint> Catalog::Spare(const Problem& problem,
                                            const v1::DeviceInfo& device) const {
  for (const RoutinePtr& routine : routines_) {
    if (!routine->Handles(problem)) continue;
    if (std::optional<Settings> settings = routine->Spare(problem, device))
      return routine->BlueprintFor(*std::move(settings));
  }
  return std::nullopt;
}

absl::StatusOr<v1::LaunchPlan> Catalog::PrepareInferred(const Problem& problem,
                                                        const v1::DeviceInfo& device) const {
  absl::StatusOr<v1::LaunchPlan> plan = Unavailable("no routine computes " + problem.Text());
  for (const v1::Blueprint& blueprint : Infer(problem, device)) {
    plan = Prepare(problem, device, blueprint);
    if (plan.ok()) break;
  }
  return plan;
}

}  // namespace rooftune
