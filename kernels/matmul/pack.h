// Brings an operand into a form that the tensor cores' loads can take.
#ifndef ROOFTUNE_KERNELS_MATMUL_PACK_H_
#define ROOFTUNE_KERNELS_MATMUL_PACK_H_

#include <string_view>

#include "kernels/core/plan_builder.h"
#include "kernels/matmul/problem.h"

namespace rooftune {

// What a kernel asks of an operand, beyond contiguous lines that start at multiples of 16 bytes.
enum class PackedForm {
  kEitherMajor,
  kDepthMajor,
  kPieces,     // Depth-major, with each 16 values of f32 turned into 64 of bf16 (see pack.cl).
  kOneMatrix,  // Depth-major, with the lines of the whole batch equally far apart.
};

// An operand and the buffer that holds it.
struct PlacedOperand {
  bool outer_major() const { return !operand.depth_major(); }

  Arg data;
  MatmulOperand operand;
};

// A routine that calls PackIfNeeded lists this among its sources.
std::string_view PackSource();

bool NeedsPacking(const MatmulOperand& operand, DType dtype, PackedForm form);

// The left (0) or right (1) operand as it is, or else a copy of its distinct matrices in scratch,
// with the launch that makes it.
PlacedOperand PackIfNeeded(const MatmulProblem& problem, int input, PackedForm form,
                           PlanBuilder& plan);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_PACK_H_
