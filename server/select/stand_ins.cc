#include "server/select/stand_ins.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace rooftune {
namespace {

// A compile takes about a second, and a model runs a problem some tens of times in a call.
constexpr double kMostStandInSeconds = 0.025;

}  // namespace

void StandIns::Add(const v1::Choice& choice) {
  constexpr size_t kMostEntries = 16;
  const std::string family(KeyFamily(choice.key()));
  const KeyPosition position = PositionOf(choice.key());
  const absl::MutexLock lock(&mutex_);
  std::deque<Entry>* entries = entries_.Find(family);
  if (entries == nullptr) entries = &entries_.Put(family, {});
  std::erase_if(*entries, [&](const Entry& entry) { return entry.position == position; });
  entries->push_front({position, choice.blueprint()});
  if (entries->size() > kMostEntries) entries->pop_back();
}

std::optional<Selection> StandIns::FindNearest(const Problem& problem, const Selection& best) {
  const KeyPosition position = PositionOf(best.choice.key());
  std::multimap<int, v1::Blueprint> by_distance;
  {
    const absl::MutexLock lock(&mutex_);
    const auto* const entries = entries_.Find(std::string(KeyFamily(best.choice.key())));
    if (entries == nullptr) return std::nullopt;
    for (const Entry& entry : *entries) {
      by_distance.emplace(KeyDistance(position, entry.position), entry.blueprint);
    }
  }
  for (const auto& [distance, blueprint] : by_distance) {
    // A kernel for a size that is half or twice as large may take twice as long, up to a limit.
    constexpr int kMostDoublings = 6;
    if (std::ldexp(best.expected_seconds, std::min(distance, kMostDoublings)) > kMostStandInSeconds)
      break;
    for (const Alignment alignment : {Alignment::kUse, Alignment::kIgnore}) {
      absl::StatusOr<Selection> other =
          selector_.Select(problem, {.forced = blueprint, .alignment = alignment});
      if (other.ok() && other->choice.verified()) return *std::move(other);
    }
  }
  return std::nullopt;
}

std::optional<Selection> StandIns::Spare(const Problem& problem) {
  const std::optional<v1::Blueprint> blueprint = planner_.Spare(problem);
  if (!blueprint) return std::nullopt;
  absl::StatusOr<Selection> spare =
      selector_.Select(problem, {.forced = blueprint, .alignment = Alignment::kIgnore});
  if (!spare.ok() || spare->expected_seconds > kMostStandInSeconds) return std::nullopt;
  return *std::move(spare);
}

std::optional<Selection> StandIns::Find(const Problem& problem, const Selection& best,
                                        const std::optional<Selection>& spare) {
  std::optional<Selection> other = FindNearest(problem, best);
  if (!other) other = spare;
  if (!other || !other->choice.verified()) return std::nullopt;
  other->choice.set_origin(v1::ORIGIN_NEARBY);
  other->miss = best.miss;
  other->wants_retiming = best.wants_retiming;
  other->retimes_exact_shape = best.retimes_exact_shape;
  other->stands_in = true;
  return other;
}

}  // namespace rooftune
