// Integer arithmetic on sizes.
#ifndef ROOFTUNE_KERNELS_TENSOR_ARITHMETIC_H_
#define ROOFTUNE_KERNELS_TENSOR_ARITHMETIC_H_

#include <algorithm>
#include <bit>
#include <cstdint>

namespace rooftune {

constexpr int64_t CeilDiv(int64_t size, int64_t step) { return (size + step - 1) / step; }

constexpr int64_t RoundUp(int64_t size, int64_t step) { return CeilDiv(size, step) * step; }

// The least power of two that is at least `size`, or `cap` if that is less.
constexpr int64_t Anchor(int64_t size, int64_t cap = int64_t{1} << 62) {
  const auto clamped = static_cast<uint64_t>(std::clamp<int64_t>(size, 1, cap));
  return std::min(static_cast<int64_t>(std::bit_ceil(clamped)), cap);
}

// The least positive size from `near` up that leaves the same remainder by `modulus` as `size`.
constexpr int64_t CongruentSize(int64_t size, int64_t near, int64_t modulus) {
  const int64_t start = std::max<int64_t>(near, 1);
  return start + ((size - start) % modulus + modulus) % modulus;
}

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_TENSOR_ARITHMETIC_H_
