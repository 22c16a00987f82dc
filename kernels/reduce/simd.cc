#include <algorithm>

#include "kernels/core/failure.h"
#include "kernels/reduce/routines.h"
#include "kernels/reduce/simd.cl.h"
#include "kernels/reduce/stages.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

std::vector<Parameter> SimdParameters(Orientation orientation) {
  const bool rows = orientation == Orientation::kRows;
  std::vector<Parameter> parameters = {
      {"strip", rows ? std::vector{16, 32, 64} : std::vector{256, 1024, 4096}},
      {"depth", {2, 4, 8, 16}},
      {"tasks_per_unit", {1, 4, 16}},
  };
  if (rows) parameters.push_back({"by_axis", {0, 1}});
  return parameters;
}

class SimdReduce final : public RoutineFor<ReduceProblem> {
 public:
  explicit SimdReduce(Orientation orientation)
      : RoutineFor(orientation == Orientation::kRows ? "reduce_simd_rows" : "reduce_simd_columns",
                   {kReduceSimdCl}, SimdParameters(orientation)),
        across_(orientation == Orientation::kColumns) {}

 private:
  std::vector<Guess> InferFor(const ReduceProblem& problem,
                              const v1::DeviceInfo& device) const override {
    const FoldShape& shape = problem.shape();
    if (device.kind() != v1::DEVICE_KIND_CPU || shape.interleaved() != across_) return {};
    Settings settings = {{"strip", 4096}, {"depth", 8}, {"tasks_per_unit", 4}};
    if (!across_) {
      // A strip of one cache line reads memory in order.
      settings["strip"] = std::max(64 / SizeOf(problem.dtype()), 16);
      settings["by_axis"] = 0;
    }
    return {{.settings = settings, .efficiency = 0.85}};
  }

  absl::Status PlanFor(const ReduceProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    constexpr int64_t kLeastTaskElements = 16384;
    const int64_t strip = settings.at("strip");
    if (plan.device().kind() == v1::DEVICE_KIND_GPU && strip > 256) {
      return Unavailable("a GPU has too little private memory for this strip");
    }
    const bool by_axis = !across_ && settings.at("by_axis") == 1;
    RT_ASSIGN_OR_RETURN(const ReduceStages stages,
                        ReduceStages::For(problem, plan.device(), by_axis));
    const FoldShape& shape = stages.shape();
    const int64_t row_length = shape.starts.shape.back();
    const int64_t strips =
        across_ ? shape.count() / row_length * CeilDiv(row_length, strip) : shape.count();

    const int64_t groups = std::clamp<int64_t>(
        shape.count() * shape.length() / kLeastTaskElements, 1,
        int64_t{settings.at("tasks_per_unit")} * plan.device().identity().compute_units());
    const int64_t block = settings.at("depth") * (across_ ? 1 : strip);
    const int64_t length = std::max<int64_t>(shape.length(), 1);
    const int64_t split_length = RoundUp(CeilDiv(length, CeilDiv(groups, strips)), block);
    const int64_t splits = CeilDiv(length, split_length);
    const int64_t tasks = strips * splits;
    const int64_t tasks_per_group = std::max<int64_t>(tasks / groups, 1);

    const int64_t column_stride = across_ ? shape.starts.strides.back() : shape.run_stride();
    stages.Launch(kReduceSimdCl,
                  Defines()
                      .Set("ACROSS", across_ ? 1 : 0)
                      .Set("STRIP", strip)
                      .Set("DEPTH", settings.at("depth"))
                      .Set("DENSE", column_stride == 1 ? 1 : 0),
                  {.name = "reduce_simd",
                   .groups = CeilDiv(tasks, tasks_per_group),
                   .args = {tasks, tasks_per_group, splits, split_length}},
                  splits, plan);
    return absl::OkStatus();
  }

  bool across_;
};

}  // namespace

RoutinePtr MakeSimdReduce(Orientation orientation) {
  return std::make_shared<SimdReduce>(orientation);
}

}  // namespace rooftune
