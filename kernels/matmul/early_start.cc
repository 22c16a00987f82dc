#include "kernels/matmul/early_start.h"

#include <algorithm>
#include <array>

#include "kernels/tensor/arithmetic.h"

namespace rooftune {

Arg PrefetchArg(int64_t offset, int64_t bytes, int64_t groups, const v1::DeviceInfo& device) {
  constexpr int64_t kUnit = 16;
  // What loads during one short kernel. More competes with the product's own loads, and is slower.
  constexpr int64_t kMostBytes = 6 << 20;
  // Later groups may not start until the first ones have ended.
  const int64_t early = std::clamp<int64_t>(groups, 1, device.identity().compute_units());
  const int64_t first = CeilDiv(offset, kUnit);
  const int64_t units = bytes <= kMostBytes ? (offset + bytes) / kUnit - first : 0;
  const int64_t share = std::max<int64_t>(units / early, 0);
  return Arg::Indices(std::array{first, share, share > 0 ? early : 0});
}

Arg PrefetchArg(const MatmulOperand& operand, int element_bytes, int64_t groups,
                const v1::DeviceInfo& device) {
  const int64_t elements = operand.outer * operand.depth;
  const int64_t span =
      (operand.outer - 1) * operand.outer_stride + (operand.depth - 1) * operand.depth_stride + 1;
  const bool dense = operand.outer_stride >= 0 && operand.depth_stride >= 0 && elements > 0 &&
                     span <= elements + elements / 8;
  return PrefetchArg(operand.offset * element_bytes, dense ? span * element_bytes : 0, groups,
                     device);
}

}  // namespace rooftune
