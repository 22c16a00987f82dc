// The routines for any expression without folds, lone or fused: loop/map.cl for GPUs, and
// loop/stream.cl for CPUs.
#include <algorithm>
#include <memory>
#include <vector>

#include "kernels/core/failure.h"
#include "kernels/elementwise/elements.h"
#include "kernels/elementwise/routines.h"
#include "kernels/loop/map.cl.h"
#include "kernels/loop/program.h"
#include "kernels/loop/stream.cl.h"
#include "kernels/loop/stream.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {
namespace {

class MapElementwise final : public RoutineFor<LoopProblem> {
 public:
  MapElementwise() : RoutineFor("elementwise_map", {kLoopMapCl}, {}) {}

 private:
  std::vector<Guess> InferFor(const LoopProblem& problem,
                              const v1::DeviceInfo& device) const override {
    if (device.kind() == v1::DEVICE_KIND_CPU || problem.loop().has_folds()) return {};
    return {{.settings = {}, .efficiency = 0.5}};
  }

  // Packets suit one row of any length, but several only if each starts aligned.
  std::optional<Settings> SpareFor(const LoopProblem& problem,
                                   const v1::DeviceInfo& /*device*/) const override {
    if (problem.loop().has_folds() || LoopGeometry::Of(problem.loop()).rows == 1)
      return std::nullopt;
    return Settings();
  }

  absl::Status PlanFor(const LoopProblem& problem, const Settings& /*settings*/,
                       PlanBuilder& plan) const override {
    constexpr int64_t kMostGroups = int64_t{1} << 20;
    if (problem.loop().has_folds()) return Unavailable("the problem has a fold");
    const LoopGeometry geometry = LoopGeometry::Of(problem.loop());
    const int width = plan.uses_alignment() ? geometry.PacketWidth() : 1;
    // A long expression is bound by instructions, so it shares the addressing among more chunks.
    const bool is_long = problem.loop().expression.nodes().size() >= 10;
    const int64_t chunks = width == 1 || is_long ? 4 : 2;
    // A problem that cannot fill the device gets a work-item for each chunk.
    const int64_t row_chunks = CeilDiv(geometry.columns, width);
    const int64_t idle_items = int64_t{512} * plan.device().identity().compute_units();
    const int64_t parts =
        std::clamp(idle_items / geometry.rows, CeilDiv(row_chunks, chunks), row_chunks);
    const int group_size = GroupSizeUpTo(256, plan.device());
    const auto kernel_for = [&](int64_t /*splits*/) {
      return Kernel{.name = "elementwise_map",
                    .groups = std::min(CeilDiv(geometry.rows * parts, group_size), kMostGroups),
                    .group_size = group_size,
                    .args = {parts}};
    };
    const auto simd = width > 1 ? LoopOptions::Simd::kAlongRows : LoopOptions::Simd::kNone;
    return LoopProgram(problem.loop(), geometry, {.simd = simd, .width = width})
        .Launch(kLoopMapCl, Defines().Set("CHUNKS", chunks), 1, kernel_for, plan);
  }
};

class StreamElementwise final : public RoutineFor<LoopProblem> {
 public:
  StreamElementwise() : RoutineFor("elementwise_stream", {kLoopStreamCl}, {}) {}

 private:
  std::vector<Guess> InferFor(const LoopProblem& problem,
                              const v1::DeviceInfo& device) const override {
    if (device.kind() != v1::DEVICE_KIND_CPU || problem.loop().has_folds()) return {};
    return {{.settings = {}, .efficiency = 0.5}};
  }

  absl::Status PlanFor(const LoopProblem& problem, const Settings& /*settings*/,
                       PlanBuilder& plan) const override {
    if (problem.loop().has_folds()) return Unavailable("the problem has a fold");
    return PlanStream(problem.loop(), /*strip=*/64, /*tasks_per_unit=*/8, plan);
  }
};

}  // namespace

RoutinePtr MakeMapElementwise() { return std::make_shared<MapElementwise>(); }

RoutinePtr MakeStreamElementwise() { return std::make_shared<StreamElementwise>(); }

}  // namespace rooftune
