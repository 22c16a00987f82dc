#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/narrow.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/split_k.h"
#include "kernels/matmul/streamed.cl.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {
namespace {

bool HasLines(const MatmulOperand& wide) { return wide.depth_major() || wide.outer_major(); }

// Cuts the columns into even blocks of at most `block_columns`. Unless k is split, the blocks are
// also what is shared among the units, so their number is then rounded up to whole waves.
NarrowTask StreamedTask(const OrientedProduct& product, const Settings& settings, int64_t units) {
  constexpr int64_t kColumnStep = 32;
  const bool split_k = settings.at("split_k") == 1;
  NarrowTask task = {.rows = settings.at("rows"), .columns = settings.at("block_columns")};
  const int64_t tasks = CountNarrowTasks(product, task);
  if (split_k) {
    task.wanted_groups = tasks * std::max<int64_t>(units / std::gcd(units, tasks), 1);
    task.wanted_groups = std::min(task.wanted_groups, std::max(tasks, 8 * units));
  }
  task.depth_step = 16;

  int64_t blocks = CeilDiv(product.columns.outer, task.columns);
  if (!split_k) blocks = RoundUp(tasks, units) / (tasks / blocks);
  const int64_t step = product.columns.depth_major() ? 1 : kColumnStep;
  task.columns = RoundUp(CeilDiv(product.columns.outer, blocks), step);
  return task;
}

double StreamedCycles(const MatmulProblem& problem, const Settings& settings,
                      const MachineModel& machine) {
  const OrientedProduct product = OrientedProduct::Narrow(problem.shape());
  const NarrowTask task = StreamedTask(product, settings, machine.units);
  const int64_t tasks = CountNarrowTasks(product, task);
  const int64_t parts = std::max<int64_t>(task.wanted_groups / tasks, 1);
  const auto depth = static_cast<double>(CeilDiv(product.shape.k(), parts));
  const auto columns = static_cast<double>(std::min(task.columns, product.columns.outer));

  // Each line has a start and a ragged end, which count where lines are short.
  const double lines = product.columns.depth_major() ? columns : depth;
  const double multiply =
      task.rows * (1.4 * columns * depth / machine.products_per_cycle + 6 * lines + columns);
  const double read =
      (columns * depth * SizeOf(problem.dtype()) + 128 * lines) / machine.bytes_per_cycle;
  const double cycles = static_cast<double>(CeilDiv(tasks * parts, machine.units)) *
                        (100 + std::max(multiply, read) + 0.25 * task.rows * depth);
  return cycles + (task.wanted_groups > 0
                       ? machine.SplitCycles(parts * problem.outputs()[0].elements())
                       : 0);
}

class StreamedMatmul final : public RoutineFor<MatmulProblem> {
 public:
  StreamedMatmul()
      : RoutineFor("matmul_streamed", {kMatmulStreamedCl, SplitKSource()},
                   {{"rows", {1, 2, 4, 8, 16}},
                    {"streams", {1, 2, 3, 4, 6, 8}},
                    {"block_columns", {256, 512, 1024, 2048, 4096, 8192}},
                    {"locality", {0, 1, 2, 3}},
                    {"ahead", {0, 1, 128, 256}},
                    {"split_k", {0, 1}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    constexpr int64_t kMostRows = 32;
    const OrientedProduct product = OrientedProduct::Narrow(problem.shape());
    if (!IsCpu(device) || product.rows.outer > kMostRows || !HasLines(product.columns)) return {};
    const MachineModel machine(problem, device);
    const bool dots = product.columns.depth_major();
    const auto rows = static_cast<int>(Anchor(product.rows.outer, dots ? 4 : 16));
    std::vector<Guess> guesses;
    for (const int split_k : {0, 1}) {
      const Settings settings = {{"rows", rows},
                                 {"streams", dots && rows == 4 ? 3 : 4},
                                 {"block_columns", std::min(4096, 8192 / rows)},
                                 {"locality", 2},
                                 {"ahead", 1},
                                 {"split_k", split_k}};
      guesses.push_back({settings, machine.Efficiency(StreamedCycles(problem, settings, machine))});
    }
    return guesses;
  }

  absl::Status PlanFor(const MatmulProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    constexpr int kChunkBytes = 32 << 10;
    constexpr int kMostSumBytes = 512 << 10;
    const OrientedProduct product = OrientedProduct::Narrow(problem.shape());
    if (plan.device().kind() == v1::DEVICE_KIND_GPU) {
      return Unavailable("its private arrays are too large for a GPU");
    }
    if (!HasLines(product.columns)) {
      return Unavailable(
          absl::StrFormat("the wider operand has strides %d and %d, and one must be 1",
                          product.columns.outer_stride, product.columns.depth_stride));
    }
    const int row_bytes = settings.at("rows") * SizeOf(problem.accumulation_dtype());
    if (row_bytes * settings.at("block_columns") > kMostSumBytes) {
      return Unavailable(absl::StrFormat("its sums take %d bytes of private memory, more than %d",
                                         row_bytes * settings.at("block_columns"), kMostSumBytes));
    }

    const Defines defines = MatmulDefines(problem, settings)
                                .Set("LANES", SimdLanes(problem, plan.device()))
                                .Set("CHUNK_DEPTH", kChunkBytes / row_bytes / 48 * 48)
                                .Set("WIDE_DEPTH_MAJOR", product.columns.depth_major() ? 1 : 0);
    LaunchNarrow(
        problem, StreamedTask(product, settings, plan.device().identity().compute_units()),
        {.program = plan.AddProgram(kMatmulStreamedCl, defines), .name = "matmul_streamed"}, plan);
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeStreamedMatmul() { return std::make_shared<StreamedMatmul>(); }

}  // namespace rooftune
