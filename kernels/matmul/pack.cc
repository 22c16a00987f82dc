#include "kernels/matmul/pack.h"

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>

#include "kernels/matmul/operands.h"
#include "kernels/matmul/pack.cl.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {
namespace {

constexpr int kLineAlignment = 16;
constexpr int kPackGroupSize = 256;

MatmulOperand WithAxesSwapped(MatmulOperand operand) {
  std::swap(operand.outer, operand.depth);
  std::swap(operand.outer_stride, operand.depth_stride);
  return operand;
}

// Whether neighbours along the outer axis lie closer together than those along k.
bool ClosestAlongOuter(const MatmulOperand& operand) {
  return operand.outer_stride != 0 &&
         (operand.depth_stride == 0 ||
          std::abs(operand.outer_stride) < std::abs(operand.depth_stride));
}

// Lines that start with a cache line load fastest. Short ones are not worth the padding.
int64_t PitchBytes(int64_t line_bytes) {
  constexpr int64_t kCacheLine = 128;
  return line_bytes < kCacheLine ? Anchor(line_bytes) : RoundUp(line_bytes, kCacheLine);
}

Defines PackDefines(const MatmulProblem& problem, int run, bool pieces) {
  constexpr const char* kWords[] = {"uchar", "ushort", "uint", "ulong"};
  const std::string word = kWords[std::countr_zero<unsigned>(SizeOf(problem.dtype()))];
  return MatmulDefines(problem, {{"group_size", kPackGroupSize}, {"run", run}, {"split", pieces}})
      .Set("WORD", word);
}

// Packs lines that run along the depth axis of `source`.
PlacedOperand PackLines(const MatmulProblem& problem, int input, const MatmulOperand& source,
                        PackedForm form, PlanBuilder& plan) {
  const bool pieces = form == PackedForm::kPieces;
  constexpr int kPieceValues = 16;
  constexpr int kPieces = 4;
  constexpr int64_t kLinesTogether = 16;
  const DType dtype = pieces ? kBf16 : problem.dtype();
  const int run = kLineAlignment / SizeOf(dtype);
  const int64_t runs = RoundUp(source.depth, pieces ? kPieceValues : run) / run;
  const int64_t pitch_bytes = PitchBytes(runs * kLineAlignment * (pieces ? kPieces : 1));

  MatmulOperand packed = source;
  packed.depth = pieces ? runs * run * kPieces : source.depth;
  packed.depth_stride = 1;
  packed.outer_stride = pitch_bytes / SizeOf(dtype);
  packed.offset = 0;
  Dims distinct = problem.shape().batch_shape;
  int64_t elements = packed.outer * packed.outer_stride;
  for (size_t axis = distinct.size(); axis-- > 0;) {
    if (source.batch_strides[axis] == 0 && form != PackedForm::kOneMatrix) {
      distinct[axis] = 1;
    } else {
      packed.batch_strides[axis] = elements;
      elements *= distinct[axis];
    }
  }

  const Arg scratch = plan.AddScratch(dtype, elements);
  const int64_t matrices = Product(distinct);
  const int64_t together = ClosestAlongOuter(source) ? kLinesTogether : 1;
  plan.Launch({
      .program = plan.AddProgram(kMatmulPackCl, PackDefines(problem, run, pieces)),
      .name = "matmul_pack",
      .groups = CeilDiv(matrices * RoundUp(source.outer, together) * runs, kPackGroupSize),
      .group_size = kPackGroupSize,
      .args = {OperandBuffer(problem, input), OperandArg(source, distinct), scratch, matrices, runs,
               pitch_bytes / kLineAlignment, together},
  });
  return {scratch, packed};
}

}  // namespace

std::string_view PackSource() { return kMatmulPackCl; }

bool NeedsPacking(const MatmulOperand& operand, DType dtype, PackedForm form) {
  if (form == PackedForm::kPieces) return true;
  if (form == PackedForm::kOneMatrix && !operand.batch_strides.empty()) return true;
  if (form != PackedForm::kEitherMajor && !operand.depth_major()) return true;
  const MatmulOperand lines = operand.depth_major() ? operand : WithAxesSwapped(operand);
  const int width = kLineAlignment / SizeOf(dtype);
  return operand.AlignedWidth(width) < width || (lines.outer > 1 && lines.outer_stride <= 0);
}

PlacedOperand PackIfNeeded(const MatmulProblem& problem, int input, PackedForm form,
                           PlanBuilder& plan) {
  const MatmulOperand& operand = input == 0 ? problem.shape().a : problem.shape().b;
  if (!NeedsPacking(operand, problem.dtype(), form))
    return {OperandBuffer(problem, input), operand};
  if (form != PackedForm::kEitherMajor || !ClosestAlongOuter(operand)) {
    return PackLines(problem, input, operand, form, plan);
  }
  PlacedOperand placed = PackLines(problem, input, WithAxesSwapped(operand), form, plan);
  placed.operand = WithAxesSwapped(placed.operand);
  return placed;
}

}  // namespace rooftune
