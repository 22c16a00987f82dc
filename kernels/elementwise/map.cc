// The routines that apply any function: map.cl for GPUs, and stream.cl for CPUs.
#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "kernels/core/axes_args.h"
#include "kernels/core/failure.h"
#include "kernels/elementwise/elements.h"
#include "kernels/elementwise/functions.h"
#include "kernels/elementwise/map.cl.h"
#include "kernels/elementwise/routines.h"
#include "kernels/elementwise/stream.cl.h"
#include "kernels/tensor/arithmetic.h"
#include "kernels/tensor/walk.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

Arg ScalarArg(DType dtype, HostValue value) {
  std::array<std::byte, sizeof(uint64_t)> bytes{};
  StoreValue(dtype, bytes.data(), 0, value);
  return Arg::Bytes(std::span(bytes).first(SizeOf(dtype)));
}

std::string TensorKind(const Layout& layout) {
  if (layout.strides.back() == 0) return "FIXED";
  return layout.strides.back() == 1 ? "DENSE" : "STRIDED";
}

Layout RowsOf(const Layout& layout) { return WithoutAxis(layout, layout.rank() - 1); }

// The host's side of functions.cl.
struct MapSetup {
  int64_t rows = 0;
  int64_t columns = 0;
  Defines defines;
  std::vector<Arg> args;  // MAP_PARAMETERS, up to `columns`.
};

absl::StatusOr<MapSetup> SetUpMap(const ElementwiseProblem& problem, int width,
                                  const v1::DeviceInfo& device) {
  const DType working = problem.working_dtype();
  if (working == kF64 && !device.has_f64()) {
    return Unavailable("the operands are promoted to f64, which the device lacks");
  }
  const std::vector<Layout> layouts = SortedLayouts(problem);
  const Layout& out = layouts[0];
  MapSetup setup{RowsOf(out).elements(), out.shape.back(), ElementDefines(problem, width)};
  setup.defines.Set("APPLY", "apply_" + FunctionName(problem.function()))
      .Set("WORK_IS_BOOL", working == kBool ? 1 : 0)
      .Set("OUT_KIND", TensorKind(out));

  const auto add_operand = [&](const char* kind, bool exists, size_t position, DType scalar_dtype) {
    const ElementwiseOperand operand = exists ? problem.operands()[position] : ElementwiseOperand();
    const Layout& layout = exists ? layouts[position + 1] : out;
    setup.defines.Set(kind, operand.input ? TensorKind(layout) : "SCALAR");
    setup.args.insert(setup.args.end(),
                      {Arg::Input(operand.input.value_or(0)), MappingArg(RowsOf(layout)),
                       layout.strides.back(), ScalarArg(scalar_dtype, operand.scalar)});
  };
  const size_t operands = problem.operands().size();
  const DType scalar_dtype = IsHalf(working) && !MovesBits(problem) ? kF32 : working;
  add_operand("LHS_KIND", true, 0, scalar_dtype);
  add_operand("RHS_KIND", operands > 1, operands - 1, scalar_dtype);
  add_operand("MASK_KIND", operands > 2, kMaskPosition, kBool);
  setup.args.insert(setup.args.end(), {Arg::Output(0), MappingArg(RowsOf(out)), out.strides.back(),
                                       ShapeArg(RowsOf(out)), setup.columns});
  return setup;
}

// The widest packet if everything that varies along a row allows it, and else 1.
int PacketWidth(const ElementwiseProblem& problem) {
  const int widest = WidestPacket(problem);
  const bool aligned = std::ranges::all_of(SortedLayouts(problem), [&](const Layout& layout) {
    return layout.strides.back() == 0 || layout.AlignedWidth(layout.rank() - 1, widest) == widest;
  });
  return aligned ? widest : 1;
}

class MapElementwise final : public RoutineFor<ElementwiseProblem> {
 public:
  MapElementwise() : RoutineFor("elementwise_map", {kElementwiseMapCl}, {}) {}

 private:
  std::vector<Guess> InferFor(const ElementwiseProblem& /*problem*/,
                              const v1::DeviceInfo& device) const override {
    if (device.kind() == v1::DEVICE_KIND_CPU) return {};
    return {{.settings = {}, .efficiency = 0.5}};
  }

  absl::Status PlanFor(const ElementwiseProblem& problem, const Settings& /*settings*/,
                       PlanBuilder& plan) const override {
    constexpr int64_t kMostGroups = int64_t{1} << 20;
    const int width = PacketWidth(problem);
    const int64_t packets = width == 1 ? 4 : 2;
    RT_ASSIGN_OR_RETURN(MapSetup setup, SetUpMap(problem, width, plan.device()));
    const int64_t parts = CeilDiv(setup.columns, packets * width);
    const int64_t items = setup.rows * parts;
    setup.args.insert(setup.args.end(), {parts, items});

    const int group_size = GroupSizeUpTo(256, plan.device());
    plan.Launch(
        {.program = plan.AddProgram(kElementwiseMapCl, setup.defines.Set("PACKETS", packets)),
         .name = "elementwise_map",
         .groups = std::min(CeilDiv(items, group_size), kMostGroups),
         .group_size = group_size,
         .args = std::move(setup.args)});
    return absl::OkStatus();
  }
};

class StreamElementwise final : public RoutineFor<ElementwiseProblem> {
 public:
  StreamElementwise() : RoutineFor("elementwise_stream", {kElementwiseStreamCl}, {}) {}

 private:
  std::vector<Guess> InferFor(const ElementwiseProblem& /*problem*/,
                              const v1::DeviceInfo& device) const override {
    if (device.kind() != v1::DEVICE_KIND_CPU) return {};
    return {{.settings = {}, .efficiency = 0.5}};
  }

  absl::Status PlanFor(const ElementwiseProblem& problem, const Settings& /*settings*/,
                       PlanBuilder& plan) const override {
    constexpr int64_t kElementsPerGroup = 32768;
    RT_ASSIGN_OR_RETURN(MapSetup setup, SetUpMap(problem, 1, plan.device()));
    const int64_t parts = CeilDiv(setup.columns, kElementsPerGroup);
    const int64_t items = setup.rows * parts;
    const int64_t items_per_group = CeilDiv(kElementsPerGroup, setup.columns);
    setup.args.insert(setup.args.end(), {parts, items, kElementsPerGroup, items_per_group});

    plan.Launch({.program = plan.AddProgram(kElementwiseStreamCl, std::move(setup.defines)),
                 .name = "elementwise_stream",
                 .groups = CeilDiv(items, items_per_group),
                 .args = std::move(setup.args)});
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeMapElementwise() { return std::make_shared<MapElementwise>(); }

RoutinePtr MakeStreamElementwise() { return std::make_shared<StreamElementwise>(); }

}  // namespace rooftune
