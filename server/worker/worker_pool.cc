#include "server/worker/worker_pool.h"

#include <vector>

#include "absl/time/clock.h"

namespace rooftune {
namespace {

constexpr absl::Duration kIdleLife = absl::Seconds(30);

}  // namespace

bool WorkerPool::HasPlaceFor(Borrower borrower) const {
  if (free_places_ == 0) return false;
  if (borrower == Borrower::kJob) return true;
  return free_call_places_ > 0 && (borrower == Borrower::kClientCall || waiting_calls_ == 0);
}

std::shared_ptr<Worker> WorkerPool::Borrow(Borrower borrower) {
  const int calls = borrower == Borrower::kClientCall ? 1 : 0;
  const int call_places = borrower == Borrower::kJob ? 0 : 1;
  const auto has_place = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return HasPlaceFor(borrower);
  };
  const absl::MutexLock lock(&mutex_);
  waiting_calls_ += calls;
  mutex_.Await(absl::Condition(&has_place));
  waiting_calls_ -= calls;
  free_places_--;
  free_call_places_ -= call_places;
  if (idle_.empty()) idle_.push_back({std::make_unique<Worker>(options_, slot_, restarts_)});
  Worker* const worker = idle_.back().worker.release();
  idle_.pop_back();
  return {worker, [this, call_places](Worker* returned) {
            const absl::MutexLock lock(&mutex_);
            idle_.push_back({std::unique_ptr<Worker>(returned), absl::Now()});
            free_places_++;
            free_call_places_ += call_places;
          }};
}

void WorkerPool::EndIdleWorkers() {
  std::vector<Idle> ending;  // They end after the lock is released.
  const absl::MutexLock lock(&mutex_);
  while (!idle_.empty() && idle_.front().since < absl::Now() - kIdleLife) {
    ending.push_back(std::move(idle_.front()));
    idle_.pop_front();
  }
}

}  // namespace rooftune
