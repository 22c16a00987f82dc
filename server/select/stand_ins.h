// Kernels that can serve a new size while its own kernel compiles.
#ifndef ROOFTUNE_SERVER_SELECT_STAND_INS_H_
#define ROOFTUNE_SERVER_SELECT_STAND_INS_H_

#include <deque>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "kernels/core/key.h"
#include "kernels/core/lru_cache.h"
#include "server/select/kernel_selector.h"

namespace rooftune {

// Thread-safe.
class StandIns {
 public:
  // The references must outlive it.
  StandIns(const Planner& planner, KernelSelector& selector)
      : planner_(planner), selector_(selector) {}

  // Notes a choice that is compiled and verified.
  void Add(const v1::Choice& choice);

  // The kernel of the nearest such choice that needs no compile for this problem either, if it
  // should cost far less than compiling `best` would. Or else `spare`, if that is compiled.
  std::optional<Selection> Find(const Problem& problem, const Selection& best,
                                const std::optional<Selection>& spare);

  // The problem's spare kernel (see Routine::Spare), compiled or not, unless it is too slow.
  std::optional<Selection> Spare(const Problem& problem);

 private:
  struct Entry {
    KeyPosition position;
    v1::Blueprint blueprint;
  };

  static constexpr size_t kMostFamilies = 1024;

  std::optional<Selection> FindNearest(const Problem& problem, const Selection& best);

  const Planner& planner_;
  KernelSelector& selector_;
  absl::Mutex mutex_;
  // By the keys' family, the latest first.
  LruCache<std::string, std::deque<Entry>> entries_ ABSL_GUARDED_BY(mutex_){kMostFamilies};
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_SELECT_STAND_INS_H_
