#include "kernels/core/routine.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/core/failure.h"
#include "kernels/core/hash.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

bool AnyLayout(const Problem& problem, bool (*predicate)(const Layout&)) {
  return std::ranges::any_of(problem.inputs(), predicate) ||
         std::ranges::any_of(problem.outputs(), predicate);
}

bool IsHuge(const Layout& layout) {
  return std::max(layout.elements(), layout.buffer_bytes() / SizeOf(layout.dtype)) >
         PlanBuilder::kNarrowLimit;
}

}  // namespace

Routine::Routine(std::string name, const std::vector<std::string_view>& sources,
                 std::vector<Parameter> parameters, RoutineHistory history)
    : name_(std::move(name)),
      hash_(HashOf({HashOfCode(sources), std::to_string(history.revision)})),
      parameters_(std::move(parameters)),
      if_absent_(std::move(history.if_absent)) {}

v1::Blueprint Routine::BlueprintFor(Settings settings) const {
  for (const auto& [name, value] : if_absent_) {
    if (settings.contains(name) && settings.at(name) == value) settings.erase(name);
  }
  return MakeBlueprint(name_, settings);
}

Settings Routine::FullSettings(const v1::Blueprint& blueprint) const {
  Settings settings = SettingsOf(blueprint);
  settings.insert(if_absent_.begin(), if_absent_.end());
  return settings;
}

std::vector<v1::Blueprint> Routine::Blueprints(const Problem& problem,
                                               const v1::DeviceInfo& device) const {
  size_t combinations = 1;
  for (const Parameter& parameter : parameters_) {
    combinations *= parameter.values.size();
  }
  std::vector<v1::Blueprint> blueprints;
  for (size_t number = 0; number < combinations; number++) {
    Settings settings;
    size_t digits = number;
    for (const Parameter& parameter : parameters_) {
      settings[parameter.name] = parameter.values[digits % parameter.values.size()];
      digits /= parameter.values.size();
    }
    v1::Blueprint blueprint = BlueprintFor(settings);
    if (Prepare(problem, device, blueprint).ok()) blueprints.push_back(std::move(blueprint));
  }
  return blueprints;
}

absl::Status Routine::CheckSettings(const Settings& settings) const {
  for (const auto& [name, value] : settings) {
    const auto parameter = std::ranges::find(parameters_, name, &Parameter::name);
    if (parameter == parameters_.end()) {
      return InvalidConfig(
          absl::StrFormat("%s has no parameter \"%s\"", name_, absl::CHexEscape(name)));
    }
    if (std::ranges::find(parameter->values, value) == parameter->values.end()) {
      return InvalidConfig(absl::StrFormat("%s of %s must be one of %s, not %d", name, name_,
                                           absl::StrJoin(parameter->values, ", "), value));
    }
  }
  for (const Parameter& parameter : parameters_) {
    if (!settings.contains(parameter.name) && !if_absent_.contains(parameter.name)) {
      return InvalidConfig(absl::StrFormat("%s needs a value for %s", name_, parameter.name));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::LaunchPlan> Routine::Prepare(const Problem& problem,
                                                const v1::DeviceInfo& device,
                                                const v1::Blueprint& blueprint, bool force_wide,
                                                Alignment alignment) const {
  const Settings settings = FullSettings(blueprint);
  RT_RETURN_IF_ERROR(CheckSettings(settings));
  if (!Handles(problem)) {
    return InvalidConfig(absl::StrFormat("%s cannot compute %s", name_, problem.Text()));
  }
  if (!device.has_f64() &&
      AnyLayout(problem, [](const Layout& layout) { return layout.dtype == kF64; })) {
    return Unavailable(absl::StrFormat("%s has no f64 arithmetic", device.identity().model()));
  }

  PlanBuilder builder(device, alignment);
  if (problem.has_work()) RT_RETURN_IF_ERROR(Plan(problem, settings, builder));
  RT_ASSIGN_OR_RETURN(v1::LaunchPlan plan, builder.Build(force_wide || AnyLayout(problem, IsHuge)));
  *plan.mutable_problem() = problem.ToProto();
  *plan.mutable_blueprint() = BlueprintFor(settings);
  return plan;
}

}  // namespace rooftune
