// Compiles and verifies variants that no call is waiting for.
#ifndef ROOFTUNE_SERVER_TUNER_COMPILE_QUEUE_H_
#define ROOFTUNE_SERVER_TUNER_COMPILE_QUEUE_H_

#include <deque>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "server/select/selection.h"
#include "server/tuner/variant_verifier.h"

namespace rooftune {

// Thread-safe.
class CompileQueue {
 public:
  // `verifier` must outlive it.
  CompileQueue(VariantVerifier& verifier, int threads);
  ~CompileQueue();

  // Returns false if no verdict will come of it: the queue is full, or an earlier try at this
  // variant ended in an error, which only a call that waits for it can report.
  bool Add(const Selection& selection);

 private:
  bool HasWork() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return stopping_ || !waiting_.empty();
  }
  void CompileUntilStopped();

  VariantVerifier& verifier_;
  absl::Mutex mutex_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::deque<Selection> waiting_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> unfinished_variants_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> abandoned_variants_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_COMPILE_QUEUE_H_
