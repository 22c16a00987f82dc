#include "server/tuner/seeds.h"

#include <algorithm>
#include <random>
#include <set>
#include <string>

namespace rooftune {
namespace {

constexpr double kTierShare = 0.3;  // Of its first guess's efficiency, the least that a tier takes.

}  // namespace

std::vector<std::vector<v1::Blueprint>> SeedTiers(const Catalog& catalog,
                                                  const v1::DeviceInfo& device,
                                                  const Problem& problem,
                                                  const Evidence& evidence) {
  Catalog::RankedGuesses guesses = catalog.Guesses(problem, device);
  std::erase_if(guesses, [&](const auto& guess) {
    return !catalog.Prepare(problem, device, guess.second).ok();
  });

  std::vector<std::vector<v1::Blueprint>> tiers;
  for (auto first = guesses.begin(); first != guesses.end();) {
    std::vector<v1::Blueprint>& tier = tiers.emplace_back();
    std::vector<v1::Blueprint> other_guesses;
    std::set<std::string> routines;
    for (const auto end = guesses.upper_bound(kTierShare * first->first); first != end; ++first) {
      const bool is_best = routines.insert(first->second.routine()).second;
      (is_best ? tier : other_guesses).push_back(first->second);
    }
    for (const std::vector<v1::Record>* records : {&evidence.nearby, &evidence.foreign}) {
      for (const v1::Record& record : *records) {
        const v1::Blueprint& winner = record.finalists(0).blueprint();
        if (routines.contains(winner.routine())) tier.push_back(winner);
      }
    }
    tier.insert(tier.end(), other_guesses.begin(), other_guesses.end());
  }

  std::vector<v1::Blueprint> earlier_winners;
  for (const v1::Record* record :
       {evidence.TunedOrShared(problem.Text()), evidence.TunedOrShared("")}) {
    if (record != nullptr) earlier_winners.push_back(record->finalists(0).blueprint());
  }
  for (const v1::Record& record : evidence.outdated) {
    earlier_winners.push_back(record.finalists(0).blueprint());
  }
  if (!tiers.empty()) {
    tiers[0].insert(tiers[0].begin(), earlier_winners.begin(), earlier_winners.end());
  }
  return tiers;
}

std::vector<v1::Blueprint> WholeSpace(const Catalog& catalog, const v1::DeviceInfo& device,
                                      const Problem& problem,
                                      const std::vector<v1::Blueprint>& seeds) {
  std::vector<v1::Blueprint> space;
  for (const RoutinePtr& routine : catalog.routines()) {
    if (std::ranges::find(seeds, routine->name(), &v1::Blueprint::routine) == seeds.end()) continue;
    std::ranges::move(routine->Blueprints(problem, device), std::back_inserter(space));
  }
  std::ranges::shuffle(space, std::mt19937());
  return space;
}

}  // namespace rooftune
