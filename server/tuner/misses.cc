#include "server/tuner/misses.h"

#include <algorithm>
#include <functional>

namespace rooftune {

void Misses::Count(const v1::Choice& choice) {
  const std::pair name(choice.device(), choice.key());
  const absl::MutexLock lock(&mutex_);
  if (misses_.size() >= limit_ && !misses_.contains(name)) {
    misses_.erase(std::ranges::min_element(
        misses_, {}, [](const auto& entry) { return entry.second.cost_seconds(); }));
  }
  v1::Miss& miss = misses_[name];
  if (miss.count() == 0) {
    miss.set_device(choice.device());
    miss.set_key(choice.key());
    miss.set_problem(choice.problem());
  }
  miss.set_count(miss.count() + 1);
  miss.set_cost_seconds(miss.cost_seconds() + choice.problem_bound().seconds());
}

void Misses::Remove(const std::string& device, const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  misses_.erase({device, key});
}

std::vector<v1::Miss> Misses::List(const std::string& device) const {
  std::vector<v1::Miss> listed;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [name, miss] : misses_) {
    if (device.empty() || miss.device() == device) listed.push_back(miss);
  }
  std::ranges::stable_sort(listed, std::greater(), &v1::Miss::cost_seconds);
  return listed;
}

}  // namespace rooftune
