// The workers of one device.
#ifndef ROOFTUNE_SERVER_WORKER_WORKER_POOL_H_
#define ROOFTUNE_SERVER_WORKER_WORKER_POOL_H_

#include <atomic>
#include <deque>
#include <memory>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/worker/worker.h"

namespace rooftune {

enum class Borrower {
  kJob,
  kClientCall,
  kAheadOfCalls,  // For a call to come. It yields to the calls that wait.
};

// Drivers compile one program at a time in a process, so parallel compiles take several workers.
// Thread-safe, and must outlive what it lends.
class WorkerPool {
 public:
  WorkerPool(WorkerOptions options, DeviceSlot& slot, int size, int most_for_calls)
      : options_(std::move(options)),
        slot_(slot),
        free_places_(size),
        free_call_places_(most_for_calls) {}

  // Waits while all are lent, or all that calls may have. The worker comes back with the last
  // pointer to it.
  std::shared_ptr<Worker> Borrow(Borrower borrower = Borrower::kJob);

  // Ends the workers that have not been needed for a while: each holds a context on the device.
  void EndIdleWorkers();

  // How many processes were lost to failures.
  int64_t restarts() const { return restarts_; }

 private:
  struct Idle {
    std::unique_ptr<Worker> worker;
    absl::Time since;
  };

  bool HasPlaceFor(Borrower borrower) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const WorkerOptions options_;
  DeviceSlot& slot_;
  std::atomic<int64_t> restarts_ = 0;

  absl::Mutex mutex_;
  int free_places_ ABSL_GUARDED_BY(mutex_);
  int free_call_places_ ABSL_GUARDED_BY(mutex_);
  int waiting_calls_ ABSL_GUARDED_BY(mutex_) = 0;
  std::deque<Idle> idle_ ABSL_GUARDED_BY(mutex_);  // The latest last.
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_WORKER_WORKER_POOL_H_
