#include "server/compute/kernel_cache.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// These threads only wait for workers, whose pool sets how many compiles run at once. Several may
// wait for the same variant, so there are more of them than most machines have cores.
constexpr size_t kMaxLoadingThreads = 32;

void ParallelFor(size_t count, absl::FunctionRef<void(size_t)> body) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      body(index);
    }
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min(count, kMaxLoadingThreads)) {
    helpers.emplace_back(work);
  }
  work();
}

}  // namespace

ReadyKernelPtr KernelCache::FindCurrent(const Key& key) {
  const absl::MutexLock lock(&mutex_);
  const ReadyKernelPtr* const found = kernels_.Find(key);
  const bool current = found != nullptr && (*found)->selection.freshness() == Freshness::kCurrent;
  return current ? *found : nullptr;
}

absl::StatusOr<ReadyKernelPtr> KernelCache::Load(const Key& key, const KernelTarget& target,
                                                 const Request& request,
                                                 const ShouldStop& should_stop) {
  if (should_stop()) return absl::CancelledError("the call was cancelled");
  ReadyKernel kernel{.problem = request.problem};
  RT_ASSIGN_OR_RETURN(kernel.selection, source_.SelectToRun(*target.slot, request.problem,
                                                            {.policy = target.policy,
                                                             .forced_kernel = request.forced_kernel,
                                                             .should_stop = should_stop,
                                                             .may_stand_in = target.may_stand_in}));
  v1::Choice& choice = kernel.selection.choice;
  RT_ASSIGN_OR_RETURN(kernel.executable, Executable::Load(target.device->programs(),
                                                          std::move(*choice.mutable_plan())));
  choice.clear_plan();
  const absl::MutexLock lock(&mutex_);
  return kernels_.Put(key, std::make_shared<const ReadyKernel>(std::move(kernel)));
}

std::vector<absl::StatusOr<ReadyKernelPtr>> KernelCache::Get(const KernelTarget& target,
                                                             std::span<const Request> requests,
                                                             const ShouldStop& should_stop) {
  std::vector<absl::StatusOr<ReadyKernelPtr>> kernels(requests.size());
  absl::flat_hash_map<Key, size_t> first_with_key;
  std::vector<size_t> firsts;
  std::vector<std::pair<size_t, Key>> missing;
  for (size_t index = 0; index < requests.size(); index++) {
    Key key(target.device, target.policy, requests[index].forced_kernel,
            requests[index].problem->ToProto().SerializeAsString());
    firsts.push_back(first_with_key.try_emplace(key, index).first->second);
    if (firsts.back() != index) continue;
    if (ReadyKernelPtr cached = FindCurrent(key)) {
      kernels[index] = std::move(cached);
    } else {
      missing.emplace_back(index, std::move(key));
    }
  }

  absl::Mutex poll_mutex;  // gRPC lets only a few threads at once ask whether a call has ended.
  const ShouldStop poll = [&] {
    const absl::MutexLock lock(&poll_mutex);
    return should_stop();
  };
  ParallelFor(missing.size(), [&](size_t number) {
    const auto& [index, key] = missing[number];
    kernels[index] = Load(key, target, requests[index], poll);
  });
  for (size_t index = 0; index < requests.size(); index++) {
    if (firsts[index] != index) kernels[index] = kernels[firsts[index]];
  }
  return kernels;
}

}  // namespace rooftune
