#include "kernels/matmul/operands.h"

#include <algorithm>
#include <array>

namespace rooftune {

inline constexpr int kMaxBatchRank = kMaxRank - 2;

Defines MatmulDefines(const MatmulProblem& problem, const Settings& settings) {
  const auto batch_rank = static_cast<int>(problem.shape().batch_shape.size());
  return Defines(settings)
      .SetDType("IN", problem.dtype())
      .SetDType("ACC", problem.accumulation_dtype())
      .SetDType("OUT", problem.output_dtype())
      .Set("BATCH_RANK", batch_rank > 1 ? kMaxBatchRank : batch_rank);
}

Arg OperandArg(const MatmulOperand& operand, const Dims& batch_shape) {
  std::array<int64_t, 5 + 2 * kMaxBatchRank> fields = {
      operand.outer, operand.depth, operand.outer_stride, operand.depth_stride, operand.offset};
  const auto sizes = std::span(fields).subspan(5, kMaxBatchRank);
  const auto strides = std::span(fields).last(kMaxBatchRank);
  std::ranges::fill(sizes, 1);
  std::ranges::reverse_copy(batch_shape, sizes.begin());
  std::ranges::reverse_copy(operand.batch_strides, strides.begin());
  return Arg::Indices(fields);
}

}  // namespace rooftune
