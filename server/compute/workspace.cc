#include "server/compute/workspace.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "kernels/runtime/executable.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

template <typename T>
T CopyUnder(absl::Mutex& mutex, const T& guarded) {
  const absl::MutexLock lock(&mutex);
  return guarded;
}

}  // namespace

absl::StatusOr<Tensor> Workspace::Find(uint64_t id) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = tensors_.find(id);
  if (found != tensors_.end()) return found->second;
  return absl::NotFoundError(absl::StrCat("the workspace has no tensor ", id));
}

absl::Status Workspace::CheckNewIdsLocked(std::span<const uint64_t> ids) const {
  for (const uint64_t id : ids) {
    if (tensors_.contains(id) || std::ranges::count(ids, id) > 1) {
      return absl::InvalidArgumentError(absl::StrCat("the number ", id, " names a tensor already"));
    }
  }
  if (tensors_.size() + ids.size() <= max_tensors_) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("a workspace holds at most ", max_tensors_, " tensors: free some"));
}

absl::Status Workspace::CheckNewIds(std::span<const uint64_t> ids) const {
  const absl::MutexLock lock(&mutex_);
  return CheckNewIdsLocked(ids);
}

absl::Status Workspace::Add(std::span<const uint64_t> ids, std::span<const Tensor> tensors) {
  const absl::MutexLock lock(&mutex_);
  RT_RETURN_IF_ERROR(CheckNewIdsLocked(ids));
  for (size_t i = 0; i < ids.size(); i++) {
    tensors_.emplace(ids[i], tensors[i]);
    devices_.insert(&tensors[i].device());
  }
  return absl::OkStatus();
}

void Workspace::Release(std::span<const uint64_t> ids) {
  const absl::MutexLock lock(&mutex_);
  for (const uint64_t id : ids) {
    tensors_.erase(id);
  }
}

absl::StatusOr<PooledBuffer> Workspace::ErrorWord(Device& device) {
  const absl::MutexLock lock(&mutex_);
  if (const auto found = error_words_.find(&device); found != error_words_.end()) {
    return found->second;
  }
  RT_ASSIGN_OR_RETURN(const PooledBuffer word, device.memory().Allocate(sizeof(uint32_t)));
  RT_RETURN_IF_ERROR(device.queue().Fill(*word, 0, sizeof(uint32_t), std::byte{0}));
  return error_words_[&device] = word;
}

absl::Status Workspace::CheckErrorWords() const {
  for (const auto& [device, word] : CopyUnder(mutex_, error_words_)) {
    RT_RETURN_IF_ERROR(CheckErrorWord(device->queue(), *word));
  }
  return absl::OkStatus();
}

absl::Status Workspace::Synchronize() const {
  for (Device* const device : CopyUnder(mutex_, devices_)) {
    RT_RETURN_IF_ERROR(device->queue().Finish());
  }
  return CheckErrorWords();
}

Workspace::Reply Workspace::RunBatch(uint64_t sequence, const std::function<Reply()>& run) {
  const absl::MutexLock lock(&batch_mutex_);
  if (sequence == 0) return run();
  if (sequence < last_sequence_) {
    return absl::FailedPreconditionError(
        absl::StrCat("batch ", sequence, " comes after batch ", last_sequence_));
  }
  if (sequence > last_sequence_) last_reply_ = run();
  last_sequence_ = sequence;
  return last_reply_;
}

}  // namespace rooftune
