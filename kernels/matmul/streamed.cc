#include "kernels/matmul/streamed.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/split_k.h"
#include "kernels/matmul/streamed.cl.h"
#include "kernels/matmul/task_grid.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// Cuts the columns into even blocks of at most `block_columns`. To fill whole waves of groups, it
// then either splits k or makes more blocks.
TaskSize StreamedTask(const OrientedProduct& product, const Settings& settings, int64_t units) {
  constexpr int64_t kColumnStep = 32;
  constexpr int64_t kDepthStep = 16;
  constexpr int64_t kMostWaves = 8;
  TaskSize task = {settings.at("rows"), settings.at("block_columns"), product.depth()};
  const int64_t tiles = product.CountTiles(task);
  int64_t blocks = CeilDiv(product.columns().outer, task.columns);
  if (settings.at("split_k") == 1) {
    const int64_t parts = std::min(units / std::gcd(units, tiles), kMostWaves * units / tiles);
    task.depth = product.DepthOfParts(parts, kDepthStep);
  } else {
    blocks = RoundUp(tiles, units) / (tiles / blocks);
  }
  const int64_t step = product.columns().depth_major() ? 1 : kColumnStep;
  task.columns = RoundUp(CeilDiv(product.columns().outer, blocks), step);
  return task;
}

class StreamedMatmul final : public MatmulRoutine {
 public:
  StreamedMatmul()
      : MatmulRoutine("matmul_streamed", {kMatmulStreamedCl, SplitKSource()},
                      {{"rows", {1, 2, 4, 8, 16}},
                       {"streams", {1, 2, 3, 4, 6, 8}},
                       {"block_columns", {256, 512, 1024, 2048, 4096, 8192}},
                       {"split_k", {0, 1}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    constexpr int64_t kMostRows = 32;
    const OrientedProduct product = OrientedProduct::Narrow(problem);
    if (!IsCpu(device) || product.rows().outer > kMostRows ||
        !CheckHasLines(product.columns()).ok())
      return {};
    const MachineModel machine(problem, device);
    const bool dots = product.columns().depth_major();
    const auto rows = static_cast<int>(Anchor(product.rows().outer, dots ? 4 : 16));
    std::vector<Guess> guesses;
    for (const int split_k : {0, 1}) {
      const Settings settings = {{"rows", rows},
                                 {"streams", dots && rows == 4 ? 3 : 4},
                                 {"block_columns", std::min(4096, 8192 / rows)},
                                 {"split_k", split_k}};
      guesses.push_back(
          {settings, machine.Efficiency(CutStreamed(product, settings, device).cycles)});
    }
    return guesses;
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    constexpr int kChunkBytes = 32 << 10;
    constexpr int kMostSumBytes = 512 << 10;
    const OrientedProduct product = OrientedProduct::Narrow(problem);
    if (plan.device().kind() == v1::DEVICE_KIND_GPU) {
      return Unavailable("its private arrays are too large for a GPU");
    }
    RT_RETURN_IF_ERROR(CheckHasLines(product.columns()));
    const int row_bytes = settings.at("rows") * SizeOf(problem.accumulation_dtype());
    if (row_bytes * settings.at("block_columns") > kMostSumBytes) {
      return Unavailable(absl::StrFormat("its sums take %d bytes of private memory, more than %d",
                                         row_bytes * settings.at("block_columns"), kMostSumBytes));
    }

    const Defines defines =
        MatmulDefines(problem, settings)
            .Set("SECOND_STAGE", settings.at("split_k"))
            .Set("LANES", SimdLanes(problem, plan.device()))
            .Set("CHUNK_DEPTH", kChunkBytes / row_bytes / 48 * 48)
            .Set("COLUMNS_DEPTH_MAJOR", product.columns().depth_major() ? 1 : 0);
    const bool second_stage = settings.at("split_k") == 1;
    product.Launch(
        {.program = product.AddProgram(kMatmulStreamedCl, defines, second_stage, kSpanLength, plan),
         .name = "matmul_streamed"},
        StreamedTask(product, settings, plan.device().identity().compute_units()), second_stage,
        plan);
    return absl::OkStatus();
  }
};

}  // namespace

absl::Status CheckHasLines(const MatmulOperand& wide) {
  if (wide.depth_major() || wide.outer_major()) return absl::OkStatus();
  return Unavailable(
      absl::StrFormat("the streamed operand has strides %d and %d, and one must be 1",
                      wide.outer_stride, wide.depth_stride));
}

TaskCut CutStreamed(const OrientedProduct& product, const Settings& settings,
                    const v1::DeviceInfo& device) {
  const MatmulProblem& problem = product.problem();
  const MachineModel machine(problem, device);
  const TaskSize task = StreamedTask(product, settings, machine.units);
  const auto rows = static_cast<double>(task.rows);
  const auto depth = static_cast<double>(task.depth);
  const auto columns = static_cast<double>(std::min(task.columns, product.columns().outer));

  // Each line has a start and a ragged end, which count where lines are short.
  const double lines = product.columns().depth_major() ? columns : depth;
  const double multiply =
      rows * (1.4 * columns * depth / machine.products_per_cycle + 6 * lines + columns);
  const double read =
      (columns * depth * SizeOf(problem.dtype()) + 128 * lines) / machine.bytes_per_cycle;
  const double task_cycles = 100 + std::max(multiply, read) + 0.25 * rows * depth;
  const int64_t parts = product.CountParts(task);
  const int64_t per_unit = CeilDiv(product.CountTiles(task) * parts, machine.units);
  const double split = machine.SplitCycles(parts * problem.outputs()[0].elements());
  return {task,
          static_cast<double>(per_unit) * task_cycles + (settings.at("split_k") == 1 ? split : 0)};
}

RoutinePtr MakeStreamedMatmul() { return std::make_shared<StreamedMatmul>(); }

}  // namespace rooftune
