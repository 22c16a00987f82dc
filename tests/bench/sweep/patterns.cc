#include "tests/bench/sweep/patterns.h"

#include <algorithm>
#include <iostream>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace rooftune {
namespace {

std::vector<v1::Blueprint> PromisingGuesses(const Problem& problem, const v1::DeviceInfo& device) {
  const Catalog::RankedGuesses ranked = Catalog::Standard().Guesses(problem, device);
  std::vector<v1::Blueprint> blueprints;
  for (const auto& [efficiency, blueprint] : ranked) {
    if (efficiency >= ranked.begin()->first / 5) blueprints.push_back(blueprint);
  }
  return blueprints;
}

std::vector<int> ValuesOf(const Routine& routine, const std::string& name,
                          const std::string& list) {
  const auto declared = std::ranges::find(routine.parameters(), name, &Parameter::name);
  if (list == "*" && declared != routine.parameters().end()) return declared->values;
  std::vector<int> values;
  for (const absl::string_view value : absl::StrSplit(list, '|')) {
    values.push_back(std::stoi(std::string(value)));
  }
  return values;
}

std::vector<Settings> ExpandSettings(const Routine& routine, const std::vector<Guess>& guesses,
                                     const std::string& assignments) {
  std::vector<Settings> all;
  all.reserve(guesses.size());
  for (const Guess& guess : guesses) {
    all.push_back(guess.settings);
  }
  if (assignments.empty()) return all;
  all.resize(1);
  for (const absl::string_view assignment : absl::StrSplit(assignments, ',')) {
    const std::vector<Settings> before = std::exchange(all, {});
    const auto vary = [&](const std::string& name, const std::vector<int>& values) {
      for (Settings settings : before) {
        for (const int value : values) {
          settings[name] = value;
          all.push_back(settings);
        }
      }
    };
    if (assignment == "~") {
      for (const auto& [name, values] : routine.parameters()) {
        vary(name, values);
      }
    } else {
      const std::pair<std::string, std::string> named = absl::StrSplit(assignment, '=');
      vary(named.first, ValuesOf(routine, named.first, named.second));
    }
  }
  return all;
}

std::vector<v1::Blueprint> ExpandPattern(absl::string_view pattern, const Problem& problem,
                                         const v1::DeviceInfo& device) {
  if (pattern == "guesses") return PromisingGuesses(problem, device);
  const std::pair<std::string, std::string> parts = absl::StrSplit(pattern, absl::ByAnyChar("()"));
  const Routine* const routine = Catalog::Standard().Find(parts.first);
  if (routine == nullptr || !routine->Handles(problem)) {
    std::cerr << "no routine " << parts.first << " for " << problem.Text() << "\n";
    return {};
  }
  std::vector<v1::Blueprint> blueprints;
  for (const Settings& settings :
       ExpandSettings(*routine, routine->Infer(problem, device), parts.second)) {
    blueprints.push_back(MakeBlueprint(routine->name(), settings));
  }
  return blueprints;
}

}  // namespace

std::vector<v1::LaunchPlan> ExpandPatterns(const std::string& patterns, const Problem& problem,
                                           const v1::DeviceInfo& device) {
  std::vector<v1::LaunchPlan> plans;
  std::set<std::string> seen;
  const std::string compact = absl::StrReplaceAll(patterns, {{" ", ""}});
  for (const absl::string_view pattern : absl::StrSplit(compact, ';', absl::SkipEmpty())) {
    absl::Status refusal;
    bool any = false;
    for (const v1::Blueprint& blueprint : ExpandPattern(pattern, problem, device)) {
      auto plan = Catalog::Standard().Prepare(problem, device, blueprint);
      any = any || plan.ok();
      refusal.Update(plan.status());
      if (plan.ok() && seen.insert(BlueprintText(blueprint)).second) plans.push_back(*plan);
    }
    if (any) continue;
    std::cerr << pattern << " names no plan for " << problem.Text() << ": "
              << (refusal.ok() ? "there is no guess to start from" : refusal.ToString()) << "\n";
  }
  return plans;
}

}  // namespace rooftune
