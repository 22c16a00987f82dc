// Random numbers for test cases.
#ifndef ROOFTUNE_KERNELS_CORE_RANDOM_H_
#define ROOFTUNE_KERNELS_CORE_RANDOM_H_

#include <cstdint>

namespace rooftune {

// Draw number `index` of the stream `seed`: the SplitMix64 generator, with random access.
constexpr uint64_t RandomBits(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// Uniform in [-1, 1), with a full mantissa.
constexpr double RandomReal(uint64_t bits) {
  return static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63;
}

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_CORE_RANDOM_H_
