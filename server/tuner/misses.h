// The keys that were asked for and are not tuned.
#ifndef ROOFTUNE_SERVER_TUNER_MISSES_H_
#define ROOFTUNE_SERVER_TUNER_MISSES_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "rooftune/v1/tuning.pb.h"

namespace rooftune {

// Thread-safe.
class Misses {
 public:
  // Past the limit, a new key displaces the least costly one.
  explicit Misses(size_t limit) : limit_(limit) {}

  void Count(const v1::Choice& choice);
  void Remove(const std::string& device, const std::string& key);

  // The most costly first. An empty `device` means all.
  std::vector<v1::Miss> List(const std::string& device) const;

 private:
  const size_t limit_;

  mutable absl::Mutex mutex_;
  std::map<std::pair<std::string, std::string>, v1::Miss> misses_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_MISSES_H_
