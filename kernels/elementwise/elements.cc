#include "kernels/elementwise/elements.h"

#include <algorithm>
#include <bit>
#include <string>

#include "kernels/tensor/walk.h"

namespace rooftune {

std::vector<Layout> SortedLayouts(const ElementwiseProblem& problem) {
  std::vector<Layout> layouts = {problem.outputs()[0]};
  for (const ElementwiseOperand& operand : problem.operands()) {
    layouts.push_back(operand.layout);
  }
  SortAxes(layouts);
  return layouts;
}

bool MovesBits(const ElementwiseProblem& problem) {
  return (problem.function() == v1::FUNCTION_COPY ||
          problem.function() == v1::FUNCTION_MASK_WHERE) &&
         problem.dtype() == problem.output_dtype();
}

int WidestPacket(const ElementwiseProblem& problem) {
  return 16 / std::max(SizeOf(problem.dtype()), SizeOf(problem.output_dtype()));
}

Defines ElementDefines(const ElementwiseProblem& problem, int64_t width) {
  const auto name = [&](DType dtype) {
    return MovesBits(problem) ? "u" + std::to_string(8 * SizeOf(dtype)) : DTypeName(dtype);
  };
  return Defines()
      .Set("IN", name(problem.dtype()))
      .Set("WORK", name(problem.working_dtype()))
      .Set("OUT", name(problem.output_dtype()))
      .Set("WIDTH", width)
      .Set("IN_BYTES", width * SizeOf(problem.dtype()))
      .Set("OUT_BYTES", width * SizeOf(problem.output_dtype()));
}

int GroupSizeUpTo(int wanted, const v1::DeviceInfo& device) {
  return std::min(wanted, static_cast<int>(std::bit_floor<unsigned>(device.max_group_size())));
}

}  // namespace rooftune
