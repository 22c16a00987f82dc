// A count that may not pass a limit.
#ifndef ROOFTUNE_SERVER_COMPUTE_QUOTA_H_
#define ROOFTUNE_SERVER_COMPUTE_QUOTA_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace rooftune {

// Copies share one count. Thread-safe.
class Quota {
  using Count = std::shared_ptr<std::atomic<int64_t>>;

 public:
  // Gives its amount back when it ends. It may outlive the quota.
  class Share {
   public:
    Share(Count count, int64_t amount) : count_(std::move(count)), amount_(amount) {}
    Share(Share&&) = default;
    ~Share() {
      if (count_ != nullptr) *count_ -= amount_;
    }

   private:
    Count count_;
    int64_t amount_;
  };

  // `things` and `flag` are for the refusal. A limit of 0 is none.
  Quota(int64_t limit, const char* things, const char* flag)
      : limit_(limit), things_(things), flag_(flag) {}

  absl::StatusOr<Share> Take(int64_t amount) const {
    Share share(count_, amount);
    const int64_t wanted = *count_ += amount;
    if (limit_ == 0 || wanted <= limit_) return share;
    return absl::ResourceExhaustedError(
        absl::StrFormat("that would make %d %s, and %s is %d", wanted, things_, flag_, limit_));
  }

 private:
  int64_t limit_;
  const char* things_;
  const char* flag_;
  Count count_ = std::make_shared<std::atomic<int64_t>>();
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_COMPUTE_QUOTA_H_
