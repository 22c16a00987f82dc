// How much of one client's work is queued on one device.
#ifndef ROOFTUNE_SERVER_COMPUTE_PACER_H_
#define ROOFTUNE_SERVER_COMPUTE_PACER_H_

#include <deque>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "kernels/runtime/context.h"

namespace rooftune {

// What is enqueued cannot be reordered or taken back. So each client may run only a little ahead of
// the device: others' work then falls in between its own, and a cancelled call leaves little
// behind. Thread-safe.
class Pacer {
 public:
  explicit Pacer(double limit_seconds) : limit_seconds_(limit_seconds) {}

  // Whether the work that has not ended is within the limit.
  bool HasRoom();

  // Counts the estimated time of what was just enqueued.
  absl::Status Add(const Queue& queue, double seconds);

 private:
  struct Stretch {
    double seconds;
    Event end;
  };

  const double limit_seconds_;

  absl::Mutex mutex_;
  std::deque<Stretch> stretches_ ABSL_GUARDED_BY(mutex_);
  double open_seconds_ ABSL_GUARDED_BY(mutex_) = 0;  // Since the last stretch.
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_COMPUTE_PACER_H_
