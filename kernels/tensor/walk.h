// Going through several layouts of one shape together, in the order of memory.
#ifndef ROOFTUNE_KERNELS_TENSOR_WALK_H_
#define ROOFTUNE_KERNELS_TENSOR_WALK_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "kernels/tensor/layout.h"

namespace rooftune {

// Reorders the axes of all layouts so that the first layout's strides fall in magnitude, with its
// broadcast axes outermost, and merges them. Leaves at least one axis.
void SortAxes(std::span<Layout> layouts);

// The elements whose coordinate along `axis` is 0, without that axis.
Layout WithoutAxis(Layout layout, int axis);

// Evenly spaced elements: number i of layout l is at starts[l] + i * strides[l].
struct Stretch {
  static constexpr size_t kMaxLayouts = 4;

  int64_t At(size_t layout, int64_t i) const { return starts[layout] + i * strides[layout]; }

  int64_t length = 0;
  std::array<int64_t, kMaxLayouts> starts{};
  std::array<int64_t, kMaxLayouts> strides{};
};

// Covers every address of the first layout once. Large layouts are shared out among threads, so
// `visit` may run concurrently.
void ForEachStretch(std::vector<Layout> layouts, const std::function<void(const Stretch&)>& visit);

// Keeps the error at the lowest address among those that concurrent visits report.
class FirstError {
 public:
  void Report(int64_t address, const absl::Status& status) {
    const std::scoped_lock lock(mutex_);
    if (status_.ok() || address < address_) {
      address_ = address;
      status_ = status;
    }
  }

  // Once the visits have ended.
  const absl::Status& status() const { return status_; }

 private:
  std::mutex mutex_;
  int64_t address_ = 0;
  absl::Status status_;
};

// Calls `body` with a zero of the unsigned integer type that is as wide as `dtype`.
template <typename Body>
auto WithBitsOf(DType dtype, const Body& body) {
  switch (SizeOf(dtype)) {
    case 1:
      return body(uint8_t{});
    case 2:
      return body(uint16_t{});
    case 4:
      return body(uint32_t{});
    default:
      return body(uint64_t{});
  }
}

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_TENSOR_WALK_H_
