#include "server/compute/pacer.h"

#include <utility>

#include "proto/status_macros.h"

namespace rooftune {
namespace {

// The device has the others to run while its client notices that one has ended.
constexpr int kStretchesInLimit = 4;

}  // namespace

bool Pacer::HasRoom() {
  const absl::MutexLock lock(&mutex_);
  double seconds = open_seconds_;
  for (const Stretch& stretch : stretches_) {
    seconds += stretch.seconds;
  }
  while (seconds > limit_seconds_ && !stretches_.empty() && stretches_.front().end.Ended()) {
    seconds -= stretches_.front().seconds;
    stretches_.pop_front();
  }
  return seconds <= limit_seconds_ || stretches_.empty();
}

absl::Status Pacer::Add(const Queue& queue, double seconds) {
  const absl::MutexLock lock(&mutex_);
  open_seconds_ += seconds;
  if (open_seconds_ < limit_seconds_ / kStretchesInLimit) return absl::OkStatus();
  RT_ASSIGN_OR_RETURN(Event end, queue.Mark());
  stretches_.push_back({std::exchange(open_seconds_, 0), std::move(end)});
  return absl::OkStatus();
}

}  // namespace rooftune
