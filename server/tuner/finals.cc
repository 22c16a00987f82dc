#include "server/tuner/finals.h"

#include <algorithm>

#include "kernels/core/blueprint.h"

namespace rooftune {
namespace {

constexpr size_t kEntrants = 3;
constexpr double kInContention = 1.15;  // Times the best.
constexpr double kLeastNoise = 0.01;    // A few samples may agree by chance.

}  // namespace

std::vector<v1::Blueprint> PickEntrants(const TrialsByKernel& trials,
                                        const std::string& incumbent) {
  std::multimap<double, std::string> by_time;
  for (const auto& [kernel_id, trial] : trials) {
    if (!trial.has_failure()) by_time.emplace(trial.seconds(), kernel_id);
  }
  std::vector<v1::Blueprint> entrants;
  for (const auto& [seconds, kernel_id] : by_time) {
    const bool contends =
        entrants.size() < kEntrants && seconds <= kInContention * by_time.begin()->first;
    if (contends || kernel_id == incumbent) entrants.push_back(trials.at(kernel_id).blueprint());
  }
  return entrants;
}

void RankFinalists(std::vector<v1::Trial>& finalists, const std::string& incumbent) {
  std::ranges::sort(finalists, {}, &v1::Trial::seconds);
  const auto holder = std::ranges::find(finalists, incumbent, [](const v1::Trial& finalist) {
    return BlueprintText(finalist.blueprint());
  });
  if (holder == finalists.end()) return;
  const v1::Trial& fastest = finalists.front();
  const double noise = std::max(fastest.spread() + holder->spread(), kLeastNoise);
  if (holder->seconds() <= fastest.seconds() * (1 + noise)) {
    std::rotate(finalists.begin(), holder, holder + 1);
  }
}

}  // namespace rooftune
