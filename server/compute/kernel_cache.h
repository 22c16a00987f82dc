// Kernels that are ready to launch, by problem.
#ifndef ROOFTUNE_SERVER_COMPUTE_KERNEL_CACHE_H_
#define ROOFTUNE_SERVER_COMPUTE_KERNEL_CACHE_H_

#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "kernels/core/lru_cache.h"
#include "kernels/runtime/executable.h"
#include "server/tuner/kernel_source.h"

namespace rooftune {

struct ReadyKernel {
  ProblemPtr problem;
  Selection selection;  // Without its plan, which the executable has.
  std::shared_ptr<const Executable> executable;
};
using ReadyKernelPtr = std::shared_ptr<const ReadyKernel>;

// Where kernels are to run, and what a key that is not tuned does.
struct KernelTarget {
  DeviceSlot* slot = nullptr;
  Device* device = nullptr;  // The slot's context that holds the tensors.
  v1::Policy policy = v1::POLICY_UNSPECIFIED;
  bool may_stand_in = true;  // As in Lookup.
};

// Saves a repeated problem the choice and planning of its kernel, which take longer than a small
// kernel runs. Thread-safe.
class KernelCache {
 public:
  struct Request {
    ProblemPtr problem;
    std::string forced_kernel;  // A kernel id, or empty.
  };

  explicit KernelCache(KernelSource& source) : source_(source) {}

  KernelSource& source() const { return source_; }

  // A current, verified kernel for each request, or why there is none. Those that are not cached
  // are compiled and verified in parallel.
  std::vector<absl::StatusOr<ReadyKernelPtr>> Get(const KernelTarget& target,
                                                  std::span<const Request> requests,
                                                  const ShouldStop& should_stop);

 private:
  // The device, the policy, the forced kernel and the serialized problem. Identical devices share
  // their records, but not their executables.
  using Key = std::tuple<const Device*, v1::Policy, std::string, std::string>;

  static constexpr size_t kCapacity = 4096;

  ReadyKernelPtr FindCurrent(const Key& key);
  absl::StatusOr<ReadyKernelPtr> Load(const Key& key, const KernelTarget& target,
                                      const Request& request, const ShouldStop& should_stop);

  KernelSource& source_;

  absl::Mutex mutex_;
  LruCache<Key, ReadyKernelPtr> kernels_ ABSL_GUARDED_BY(mutex_){kCapacity};
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_COMPUTE_KERNEL_CACHE_H_
