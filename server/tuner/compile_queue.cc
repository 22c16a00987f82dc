#include "server/tuner/compile_queue.h"

#include <utility>

#include "absl/time/time.h"
#include "kernels/core/failure.h"

namespace rooftune {

CompileQueue::CompileQueue(VariantVerifier& verifier, int threads) : verifier_(verifier) {
  while (std::ssize(threads_) < threads) {
    threads_.emplace_back(&CompileQueue::CompileUntilStopped, this);
  }
}

CompileQueue::~CompileQueue() {
  const absl::MutexLock lock(&mutex_);
  stopping_ = true;
}

bool CompileQueue::Add(const Selection& selection) {
  constexpr size_t kMostWaiting = 256;
  const std::string& variant = selection.choice.plan().variant();
  const absl::MutexLock lock(&mutex_);
  if (unfinished_variants_.contains(variant)) return true;
  if (abandoned_variants_.contains(variant) || waiting_.size() == kMostWaiting) return false;
  unfinished_variants_.insert(variant);
  waiting_.push_back(selection);
  return true;
}

void CompileQueue::CompileUntilStopped() {
  // For the call that added the variant, which is still planning the kernels that it waits for.
  constexpr absl::Duration kHeadStart = absl::Milliseconds(50);
  const ShouldStop should_stop = [this] {
    const absl::MutexLock lock(&mutex_);
    return stopping_;
  };
  for (;;) {
    Selection next;
    {
      const absl::MutexLock lock(&mutex_, absl::Condition(this, &CompileQueue::HasWork));
      if (stopping_) return;
      next = std::move(waiting_.front());
      waiting_.pop_front();
      if (mutex_.AwaitWithTimeout(absl::Condition(&stopping_), kHeadStart)) return;
    }
    const v1::LaunchPlan& plan = next.choice.plan();
    const absl::Status verdict = verifier_.Verify(
        plan, next.expected_seconds, Borrower::kAheadOfCalls, should_stop, next.alignment);
    const absl::MutexLock lock(&mutex_);
    unfinished_variants_.erase(plan.variant());
    if (!verdict.ok() && !IsCandidatesFault(verdict)) abandoned_variants_.insert(plan.variant());
  }
}

}  // namespace rooftune
