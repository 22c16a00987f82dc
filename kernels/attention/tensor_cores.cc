#include "kernels/attention/tensor_cores.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/attention/pack.cl.h"
#include "kernels/core/axes_args.h"
#include "kernels/core/failure.h"
#include "kernels/matmul/tensor_cores.h"
#include "kernels/tensor/arithmetic.h"
#include "kernels/tensor/walk.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// See SCALE_FIRST in fragments.cl.
bool ScalesFirst(const AttentionProblem& problem) {
  return problem.scale() < 0x1p-64F || problem.scale() > 0x1p64F;
}

// See MASK_PAIRS in fragments.cl. A count of keys may be odd, and so cut a pair.
bool HasMaskPairs(const AttentionProblem& problem) {
  const Layout* const mask = problem.mask();
  return problem.geometry().mask_per_row() && problem.key_counts() == nullptr &&
         problem.geometry().mask.column == 1 && problem.geometry().keys % 2 == 0 &&
         mask->AlignedWidth(mask->rank() - 1, 2) == 2;
}

// Launches the copy of one operand, and changes `layout` to that of the copy.
absl::StatusOr<Arg> PackOperand(int input, Layout& layout, PlanBuilder& plan) {
  constexpr int kGroupSize = 256;
  const int last = layout.rank() - 1;
  Layout distinct = layout;  // A matrix that the batch repeats is copied once.
  for (int axis = 0; axis < last - 1; axis++) {
    if (layout.strides[axis] == 0) distinct.shape[axis] = 1;
  }
  Dims padded_shape = distinct.shape;
  padded_shape[last] = RoundUp(padded_shape[last], 8);
  RT_ASSIGN_OR_RETURN(const Layout padded, Layout::RowMajor(layout.dtype, padded_shape));

  Arg copy = plan.AddScratch(layout.dtype, padded.elements());
  const Layout rows = WithoutAxis(distinct, last);
  plan.Launch({.program = plan.AddProgram(kAttentionPackCl, Defines()),
               .name = "attention_pack",
               .groups = CeilDiv(padded.elements(), kGroupSize),
               .group_size = kGroupSize,
               .args = {Arg::Input(input), ShapeArg(rows), MappingArg(rows), layout.shape[last],
                        layout.strides[last], padded_shape[last], padded.elements(), copy}});
  layout.offset = 0;
  for (int axis = 0; axis <= last; axis++) {
    layout.strides[axis] = distinct.shape[axis] == 1 ? 0 : padded.strides[axis];
  }
  return copy;
}

}  // namespace

absl::Status CheckTensorCoreAttention(const AttentionProblem& problem) {
  if (!IsHalf(problem.dtype())) return Unavailable("the tensor cores take f16 or bf16 attention");
  if (problem.geometry().keys == 0) return Unavailable("the tensor cores need at least one key");
  return absl::OkStatus();
}

Defines FragmentDefines(const AttentionProblem& problem, const Settings& macros,
                        const PlanBuilder& plan) {
  const TensorCoreFormat format =
      problem.dtype() == kF16 ? TensorCoreFormat::kF16 : TensorCoreFormat::kBf16;
  return AttentionDefines(problem, macros)
      .Set("FORMAT", static_cast<int64_t>(format))
      .Set("SCALE_FIRST", ScalesFirst(problem) ? 1 : 0)
      .Set("MASK_PAIRS", plan.uses_alignment() && HasMaskPairs(problem) ? 1 : 0);
}

absl::StatusOr<AttentionOperands> PackUnalignedOperands(const AttentionProblem& problem,
                                                        PlanBuilder& plan) {
  AttentionOperands operands(problem);
  std::vector<Layout> layouts = problem.inputs();
  for (int input = 0; input < 3; input++) {
    if (problem.HasAlignedRows(input)) continue;
    RT_ASSIGN_OR_RETURN(operands.buffers[input], PackOperand(input, layouts[input], plan));
  }
  RT_ASSIGN_OR_RETURN(operands.geometry, AttentionGeometry::Of(layouts, problem.options()));
  return operands;
}

std::string_view AttentionPackSource() { return kAttentionPackCl; }

}  // namespace rooftune
