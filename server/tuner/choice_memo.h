// Remembers what was worked out from a device's ledger, until the ledger changes.
#ifndef ROOFTUNE_SERVER_TUNER_CHOICE_MEMO_H_
#define ROOFTUNE_SERVER_TUNER_CHOICE_MEMO_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "proto/status_macros.h"
#include "server/tuner/ledger.h"

namespace rooftune {

// Thread-safe.
template <typename Request, typename Answer>
class ChoiceMemo {
 public:
  // `make` returns a StatusOr<Answer>, and runs under no lock. A failure is not remembered.
  template <typename Make>
  absl::StatusOr<std::shared_ptr<const Answer>> Get(const Ledger& ledger, Request request,
                                                    const Make& make) {
    const Key key(&ledger, std::move(request));
    const int64_t generation = ledger.generation();
    {
      const absl::MutexLock lock(&mutex_);
      const auto found = entries_.find(key);
      if (found != entries_.end() && found->second.generation == generation) {
        return found->second.answer;
      }
    }
    RT_ASSIGN_OR_RETURN(Answer made, make());
    auto answer = std::make_shared<const Answer>(std::move(made));
    const absl::MutexLock lock(&mutex_);
    if (entries_.size() >= kMaxEntries) entries_.clear();
    entries_[key] = {generation, answer};
    return answer;
  }

 private:
  using Key = std::pair<const Ledger*, Request>;
  struct Entry {
    int64_t generation = 0;
    std::shared_ptr<const Answer> answer;
  };

  static constexpr size_t kMaxEntries = 4096;

  absl::Mutex mutex_;
  absl::flat_hash_map<Key, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_CHOICE_MEMO_H_
