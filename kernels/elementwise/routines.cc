#include "kernels/elementwise/routines.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <optional>

#include "kernels/core/axes_args.h"
#include "kernels/core/failure.h"
#include "kernels/elementwise/functions.h"
#include "kernels/elementwise/map.cl.h"
#include "kernels/elementwise/problem.h"
#include "kernels/elementwise/transpose.cl.h"
#include "kernels/tensor/arithmetic.h"
#include "kernels/tensor/walk.h"

namespace rooftune {
namespace {

constexpr int kPacketBytes = 16;
constexpr int64_t kMaxGroups = int64_t{1} << 20;

bool IsCpu(const v1::DeviceInfo& device) { return device.kind() == v1::DEVICE_KIND_CPU; }

int GroupSizeUpTo(int wanted, const v1::DeviceInfo& device) {
  return std::min(wanted, static_cast<int>(std::bit_floor<unsigned>(device.max_group_size())));
}

// The output's layout, then each operand's, with the output's innermost axis last.
std::vector<Layout> SortedLayouts(const ElementwiseProblem& problem) {
  std::vector<Layout> layouts = {problem.outputs()[0]};
  for (const ElementwiseOperand& operand : problem.operands()) {
    layouts.push_back(operand.layout);
  }
  SortAxes(layouts);
  return layouts;
}

// Whether elements only move. They then move as unsigned integers, which keeps the bits of a NaN,
// and lets dtypes of one size share a program.
bool MovesBits(const ElementwiseProblem& problem) {
  return (problem.function() == v1::FUNCTION_COPY ||
          problem.function() == v1::FUNCTION_MASK_WHERE) &&
         problem.dtype() == problem.output_dtype();
}

int WidestPacket(const ElementwiseProblem& problem) {
  return kPacketBytes / std::max(SizeOf(problem.dtype()), SizeOf(problem.output_dtype()));
}

// The macros that elements.cl needs.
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

// An `Access` argument.
Arg AccessArg(const Layout& layout, int axis, int width) {
  const bool aligned = layout.AlignedWidth(axis, width) == width;
  return Arg::Indices(std::array<int64_t, 2>{layout.strides[axis], aligned ? 1 : 0});
}

Arg ScalarArg(DType dtype, HostValue value) {
  std::array<std::byte, sizeof(uint64_t)> bytes{};
  StoreValue(dtype, bytes.data(), 0, value);
  return Arg::Bytes(std::span(bytes).first(SizeOf(dtype)));
}

class MapRoutine final : public RoutineFor<ElementwiseProblem> {
 public:
  MapRoutine() : RoutineFor("elementwise_map", {kElementwiseMapCl}, {}) {}

 private:
  std::vector<Guess> InferFor(const ElementwiseProblem& /*problem*/,
                              const v1::DeviceInfo& /*device*/) const override {
    return {{.settings = {}, .efficiency = 0.5}};
  }

  absl::Status PlanFor(const ElementwiseProblem& problem, const Settings& /*settings*/,
                       PlanBuilder& plan) const override {
    const DType working = problem.working_dtype();
    if (working == kF64 && !plan.device().has_f64()) {
      return Unavailable("the operands are promoted to f64, which the device lacks");
    }
    const std::vector<Layout> layouts = SortedLayouts(problem);
    const int inner = layouts[0].rank() - 1;
    const int width = WidestPacket(problem);
    const int operands = static_cast<int>(problem.operands().size());

    std::vector<Arg> args;
    const auto add_operand = [&](int position, DType scalar_dtype) {
      const ElementwiseOperand& operand = problem.operands()[position];
      const Layout& layout = layouts[position + 1];
      args.insert(args.end(),
                  {operand.input ? Arg::Input(*operand.input) : Arg::Output(0),
                   MappingArg(WithoutAxis(layout, inner)), AccessArg(layout, inner, width),
                   operand.input ? 0 : 1, ScalarArg(scalar_dtype, operand.scalar)});
    };
    // A function with fewer operands gets its first one again, which the kernel ignores.
    const DType scalar_dtype = IsHalf(working) && !MovesBits(problem) ? kF32 : working;
    add_operand(0, scalar_dtype);
    add_operand(operands - 1, scalar_dtype);
    add_operand(problem.function() == v1::FUNCTION_MASK_WHERE ? kMaskPosition : 0, kBool);

    constexpr int64_t kCpuSpan = 2048;
    const Layout rows = WithoutAxis(layouts[0], inner);
    const int64_t columns = layouts[0].shape[inner];
    const int64_t span = IsCpu(plan.device()) ? kCpuSpan : width;
    const int64_t spans_per_row = CeilDiv(columns, span);
    const int64_t spans = rows.elements() * spans_per_row;
    args.insert(args.end(), {Arg::Output(0), MappingArg(rows), AccessArg(layouts[0], inner, width),
                             ShapeArg(rows), columns, span, spans_per_row, spans});

    const int group_size = GroupSizeUpTo(IsCpu(plan.device()) ? 16 : 256, plan.device());
    plan.Launch({
        .program = plan.AddProgram(kElementwiseMapCl,
                                   ElementDefines(problem, width)
                                       .Set("APPLY", "apply_" + FunctionName(problem.function()))
                                       .Set("OPERANDS", operands)
                                       .Set("WORK_IS_BOOL", working == kBool ? 1 : 0)),
        .name = "elementwise_map",
        .groups = std::min(CeilDiv(spans, group_size), kMaxGroups),
        .group_size = group_size,
        .args = std::move(args),
    });
    return absl::OkStatus();
  }
};

// The axis along which a copy's input is densest, if that is not the output's innermost.
std::optional<int> TransposedAxis(const ElementwiseProblem& problem, const Layout& input) {
  if (problem.function() != v1::FUNCTION_COPY) return std::nullopt;
  std::optional<int> densest;
  int64_t least_stride = std::abs(input.strides.back());
  for (int axis = 0; axis < input.rank() - 1; ++axis) {
    const int64_t stride = std::abs(input.strides[axis]);
    if (stride != 0 && stride < least_stride) {
      densest = axis;
      least_stride = stride;
    }
  }
  return densest;
}

class TransposeRoutine final : public RoutineFor<ElementwiseProblem> {
 public:
  TransposeRoutine()
      : RoutineFor(
            "elementwise_transpose", {kElementwiseTransposeCl},
            {{"strip", {4, 8, 16}}, {"tile_x", {8, 16, 32}}, {"group_size", {64, 128, 256}}}) {}

 private:
  std::vector<Guess> InferFor(const ElementwiseProblem& problem,
                              const v1::DeviceInfo& device) const override {
    if (!TransposedAxis(problem, SortedLayouts(problem)[1])) return {};
    const int group_size = IsCpu(device) ? 64 : 256;
    return {
        {.settings = {{"strip", 8}, {"tile_x", IsCpu(device) ? 8 : 16}, {"group_size", group_size}},
         .efficiency = 0.8}};
  }

  absl::Status PlanFor(const ElementwiseProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    const std::vector<Layout> layouts = SortedLayouts(problem);
    const Layout& out = layouts[0];
    const Layout& in = layouts[1];
    const std::optional<int> transposed = TransposedAxis(problem, in);
    if (!transposed) return Unavailable("the problem is not a transposing copy");
    const int x = out.rank() - 1;
    const int y = *transposed;
    const auto planes = [&](const Layout& layout) {
      return WithoutAxis(WithoutAxis(layout, x), y);
    };

    // A wider block would not fit in registers.
    const int width = std::min(WidestPacket(problem), 8);
    const int group_size = settings.at("group_size");
    // A tile gives way along a short axis, and grows along the other.
    const int64_t most_y = Anchor(CeilDiv(out.shape[y], width), group_size / settings.at("tile_x"));
    const int64_t blocks_x = Anchor(CeilDiv(out.shape[x], width), group_size / most_y);
    const int64_t blocks_y = group_size / blocks_x;
    const int64_t strip = std::min<int64_t>(settings.at("strip"), blocks_x);
    const int64_t tiles_x = CeilDiv(out.shape[x], blocks_x * width);
    const int64_t tiles_y = CeilDiv(out.shape[y], blocks_y * width);
    const int64_t tiles = tiles_x * tiles_y * planes(out).elements();
    plan.Launch({
        .program = plan.AddProgram(kElementwiseTransposeCl, ElementDefines(problem, width)),
        .name = "elementwise_transpose",
        .groups = std::min(tiles, kMaxGroups),
        .group_size = group_size,
        .args = {Arg::Input(0), MappingArg(planes(in)), AccessArg(in, y, width), in.strides[x],
                 Arg::Output(0), MappingArg(planes(out)), AccessArg(out, x, width), out.strides[y],
                 ShapeArg(planes(out)), out.shape[x], out.shape[y], strip, blocks_y, tiles_x,
                 tiles_y, tiles},
    });
    return absl::OkStatus();
  }
};

}  // namespace

std::vector<RoutinePtr> ElementwiseRoutines() {
  return {std::make_shared<MapRoutine>(), std::make_shared<TransposeRoutine>()};
}

}  // namespace rooftune
