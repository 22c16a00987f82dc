#include "server/device/memory_pool.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr int64_t kMinBufferBytes = 512;
constexpr size_t kMaxSpares = 1024;

// Sixteen sizes to each doubling, so that similar tensors share buffers and waste 6% at most.
int64_t SizeClass(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 16);
  return RoundUp(bytes, std::max(step, kMinBufferBytes));
}

}  // namespace

int64_t MemoryPool::used_bytes() const {
  const absl::MutexLock lock(&mutex_);
  return allocated_bytes_ + lent_bytes_;
}

absl::Status MemoryPool::CheckRoom(int64_t bytes) const {
  if (bytes <= limit_bytes_ - allocated_bytes_) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "%s is out of memory: %d bytes are needed, and %d of its limit of %d are in use",
      context_.info().identity().model(), bytes, allocated_bytes_, limit_bytes_));
}

void MemoryPool::DropSparesOver(int64_t bytes) {
  while (!spares_.empty() && (spare_bytes_ > bytes || spares_.size() > kMaxSpares)) {
    spare_bytes_ -= spares_.back().bytes();
    dropped_bytes_ += spares_.back().bytes();
    spares_.pop_back();
  }
}

void MemoryPool::Claim(int64_t bytes) {
  allocated_bytes_ += bytes;
  if (lent_bytes_ > limit_bytes_ - allocated_bytes_) {
    lent_bytes_ = 0;
    recall_();
  }
  DropSparesOver(limit_bytes_ - allocated_bytes_ - lent_bytes_);
}

void MemoryPool::Unclaim(int64_t bytes) {
  const absl::MutexLock lock(&mutex_);
  allocated_bytes_ -= bytes;
}

void MemoryPool::AwaitDropped() {
  int64_t dropped = 0;
  {
    const absl::MutexLock lock(&mutex_);
    dropped = dropped_bytes_;
    if (allocated_bytes_ + lent_bytes_ + spare_bytes_ + dropped - surely_freed_bytes_ <=
        limit_bytes_)
      return;
  }
  queue_.Finish().IgnoreError();  // A lost device fails the caller's next command too.
  const absl::MutexLock lock(&mutex_);
  surely_freed_bytes_ = std::max(surely_freed_bytes_, dropped);
}

absl::StatusOr<std::shared_ptr<void>> MemoryPool::Reserve(int64_t bytes) {
  {
    const absl::MutexLock lock(&mutex_);
    RT_RETURN_IF_ERROR(CheckRoom(bytes));
    Claim(bytes);
  }
  AwaitDropped();
  return std::shared_ptr<void>(this, [bytes](MemoryPool* pool) { pool->Unclaim(bytes); });
}

absl::StatusOr<PooledBuffer> MemoryPool::Allocate(int64_t bytes) {
  if (bytes > context_.info().max_buffer_bytes()) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "a tensor of %d bytes is too big for %s, whose largest buffer has %d", bytes,
        context_.info().identity().model(), context_.info().max_buffer_bytes()));
  }
  if (bytes == 0) return std::make_shared<Buffer>();
  absl::StatusOr<Buffer> buffer = absl::NotFoundError("");
  {
    const absl::MutexLock lock(&mutex_);
    RT_RETURN_IF_ERROR(CheckRoom(bytes));
    bytes = std::min(
        {SizeClass(bytes), limit_bytes_ - allocated_bytes_, context_.info().max_buffer_bytes()});
    // The lowest address, whatever the order of the frees. A repeated call then gets the same
    // buffers, and its CUDA graph needs no update.
    const auto spare = std::ranges::min_element(spares_, {}, [&](const Buffer& each) {
      return std::pair(each.bytes() != bytes, reinterpret_cast<uintptr_t>(each.get()));
    });
    if (spare != spares_.end() && spare->bytes() == bytes) {
      buffer = *spare;
      spares_.erase(spare);
      spare_bytes_ -= bytes;
    }
    Claim(bytes);
  }
  if (!buffer.ok()) {
    AwaitDropped();
    buffer = context_.Allocate(bytes);
  }
  if (!buffer.ok()) {
    Unclaim(bytes);
    return buffer.status();
  }
  return PooledBuffer(new Buffer(*std::move(buffer)), [this](const Buffer* freed) {
    TakeBack(*freed);
    delete freed;
  });
}

void MemoryPool::TakeBack(const Buffer& buffer) {
  const absl::MutexLock lock(&mutex_);
  allocated_bytes_ -= buffer.bytes();
  spare_bytes_ += buffer.bytes();
  spares_.push_front(buffer);
  DropSparesOver(most_spare_bytes_);
}

void MemoryPool::KeepNoSpares() {
  const absl::MutexLock lock(&mutex_);
  most_spare_bytes_ = 0;
  DropSparesOver(0);
}

absl::Status MemoryPool::Lend(int64_t bytes, std::function<void()> recall) {
  const absl::MutexLock lock(&mutex_);
  RT_RETURN_IF_ERROR(CheckRoom(bytes));
  DropSparesOver(limit_bytes_ - allocated_bytes_ - bytes);
  lent_bytes_ = bytes;
  recall_ = std::move(recall);
  return absl::OkStatus();
}

void MemoryPool::EndLoan() {
  const absl::MutexLock lock(&mutex_);
  lent_bytes_ = 0;
  recall_ = nullptr;
}

}  // namespace rooftune
