#include "server/worker/worker_pool.h"

#include <vector>

#include "absl/time/clock.h"

namespace rooftune {
namespace {

constexpr absl::Duration kIdleLife = absl::Seconds(30);

}  // namespace

std::shared_ptr<Worker> WorkerPool::Borrow(Borrower borrower) {
  const bool for_call = borrower == Borrower::kClientCall;
  const absl::MutexLock lock(
      &mutex_, absl::Condition(this, for_call ? &WorkerPool::HasCallPlace : &WorkerPool::HasPlace));
  free_places_--;
  if (for_call) free_call_places_--;
  if (idle_.empty()) idle_.push_back({std::make_unique<Worker>(options_, slot_, restarts_)});
  Worker* const worker = idle_.back().worker.release();
  idle_.pop_back();
  return {worker, [this, for_call](Worker* returned) {
            const absl::MutexLock lock(&mutex_);
            idle_.push_back({std::unique_ptr<Worker>(returned), absl::Now()});
            free_places_++;
            if (for_call) free_call_places_++;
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
