#include <algorithm>
#include <cmath>

#include "kernels/core/routine.h"
#include "kernels/matmul/early_start.h"
#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/packets.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/skinny.cl.h"
#include "kernels/matmul/split_k.h"
#include "kernels/matmul/task_grid.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// The sizes that skinny.cl derives from its settings.
struct SkinnyGroup {
  static SkinnyGroup Of(const Settings& settings) {
    return {.rows = settings.at("rows"),
            .columns = settings.at("columns"),
            .depth = settings.at("depth"),
            .column_threads = settings.at("column_threads"),
            .size = settings.at("group_size"),
            .share_narrow = settings.at("share_narrow") == 1,
            .groups_per_unit = settings.at("groups_per_unit")};
  }

  Settings ToSettings() const {
    return {{"rows", rows},
            {"columns", columns},
            {"depth", depth},
            {"column_threads", column_threads},
            {"group_size", size},
            {"share_narrow", share_narrow ? 1 : 0},
            {"groups_per_unit", groups_per_unit}};
  }

  int depth_threads() const { return size / column_threads; }
  int tile_columns() const { return column_threads * columns; }
  int step_depth() const { return depth_threads() * depth; }

  GroupNeeds Needs(const MatmulProblem& problem) const {
    const int sum_bytes = SizeOf(problem.accumulation_dtype());
    const int pass_rows = std::min(rows, columns > 4 ? 2 : 4);
    const int sums = depth_threads() * (pass_rows * tile_columns() + 1);
    const int narrow = share_narrow ? 2 * rows * (step_depth() + 4) : 0;

    // A work-item keeps its sums, and one step of both operands, or two of the wide one.
    const int narrow_values = rows * depth / (share_narrow ? column_threads : 2);
    const int wide_bytes = (share_narrow ? 2 : 1) * columns * depth * SizeOf(problem.dtype());
    return {.size = size,
            .registers = ((rows * columns + narrow_values) * sum_bytes + wide_bytes) / 4 + 28,
            .local_bytes = RoundUp(std::max(sums, narrow), 4) * sum_bytes};
  }

  TaskSize Task(const OrientedProduct& product, int64_t units) const {
    TaskSize task = {rows, tile_columns()};
    const int64_t parts = groups_per_unit * units / product.CountTiles(task);
    task.depth = product.DepthOfParts(parts, step_depth());
    return task;
  }

  int rows = 1;
  int columns = 1;
  int depth = 1;
  int column_threads = 1;
  int size = 1;
  bool share_narrow = false;
  int groups_per_unit = 0;  // How many to aim for by splitting k. With 0, it stays whole.
};

// A compute unit's groups take a little longer than the slowest of issuing their instructions,
// waiting for each step's reads, and moving the bytes. The constants are fitted to times on an
// H200.
double SkinnyCycles(const SkinnyGroup& group, const OrientedProduct& product,
                    const MachineModel& machine) {
  const MatmulProblem& problem = product.problem();
  const TaskSize task = group.Task(product, machine.units);
  const int64_t parts = product.CountParts(task);
  const int64_t per_unit = CeilDiv(product.CountTiles(task) * parts, machine.units);
  const auto elements = static_cast<double>(per_unit * task.columns * task.depth);

  const double sharing = group.share_narrow ? 6.0 / group.tile_columns() : 0;
  const double issue = elements * ((1.6 + sharing) * group.rows + 6) / machine.products_per_cycle;

  const int64_t waves = CeilDiv(per_unit, group.Needs(problem).ResidentGroups());
  const int64_t steps = task.depth / group.step_depth();
  const int64_t adding_up = 7 * CeilDiv(group.rows, 4) * group.depth_threads();
  const int64_t step_latency = group.share_narrow ? 1400 : 2000;
  const auto waiting = static_cast<double>(waves * (4800 + steps * step_latency + adding_up));

  // One compute unit can take more than its share of the bandwidth, and short runs of bytes waste
  // some.
  const int element_bytes = SizeOf(problem.dtype());
  const int run_bytes = product.columns().depth_major() ? 16 * group.depth_threads()
                                                        : element_bytes * group.tile_columns();
  const double unit_cycles = elements * element_bytes / (1.7 * machine.bytes_per_cycle);
  const double moving = std::max(0.9 * machine.memory_cycles, unit_cycles) * (1 + 30.0 / run_bytes);

  const double split = machine.SplitCycles(parts * problem.outputs()[0].elements());
  return std::cbrt(std::pow(issue, 3) + std::pow(waiting, 3) + std::pow(moving, 3)) +
         (group.groups_per_unit > 0 ? split : 0);
}

// Groups whose work-items keep up to 128 bytes in flight, in whole packets, in every arrangement.
std::vector<SkinnyGroup> SkinnyCandidates(const OrientedProduct& product, int groups_per_unit) {
  const int packet = 16 / SizeOf(product.problem().dtype());
  const bool dots = product.columns().depth_major();
  SkinnyGroup group = {.rows = static_cast<int>(Anchor(product.rows().outer, 16)),
                       .groups_per_unit = groups_per_unit};
  group.depth = dots ? std::max(group.rows <= 2 ? 2 * packet : packet, 4) : 8;
  group.share_narrow = group.rows > 2;
  const int most_columns = dots ? 4 : std::min(packet, 64 / group.rows);
  const auto columns = static_cast<int>(Anchor(product.columns().outer, most_columns));

  std::vector<SkinnyGroup> candidates;
  for (group.columns = columns; 2 * group.columns >= columns; group.columns /= 2) {
    for (group.size = 128; group.size <= 512; group.size *= 2) {
      for (group.column_threads = 1; group.column_threads <= 32; group.column_threads *= 2) {
        candidates.push_back(group);
      }
    }
  }
  return candidates;
}

Defines SkinnyDefines(const OrientedProduct& product, Settings settings) {
  const SkinnyGroup group = SkinnyGroup::Of(settings);
  const DType dtype = product.problem().dtype();
  const bool dots = product.columns().depth_major();
  const int width = PacketWidth(product.columns(), dtype, dots ? group.depth : group.columns);
  const bool narrow_packets = !group.share_narrow && product.rows().depth_major();
  const int depth_run = dots ? width : group.depth;
  settings.erase("groups_per_unit");
  return MatmulDefines(product.problem(), settings)
      .Set("IN_BYTES", SizeOf(dtype))
      .Set("SECOND_STAGE", group.groups_per_unit > 0 ? 1 : 0)
      .Set("NARROW_DEPTH_MAJOR", product.rows().depth_major() ? 1 : 0)
      .Set("NARROW_WIDTH", narrow_packets ? PacketWidth(product.rows(), dtype, depth_run) : 1)
      .Set("WIDE_DEPTH_MAJOR", dots ? 1 : 0)
      .Set("WIDTH", width);
}

class SkinnyMatmul final : public MatmulRoutine {
 public:
  SkinnyMatmul()
      : MatmulRoutine("matmul_skinny", {kMatmulSkinnyCl, SplitKSource()},
                      {{"rows", {1, 2, 4, 8, 16}},
                       {"columns", {1, 2, 4, 8}},
                       {"depth", {4, 8, 16, 32}},
                       {"column_threads", {1, 2, 4, 8, 16, 32, 64}},
                       {"group_size", {128, 256, 512}},
                       {"share_narrow", {0, 1}},
                       {"groups_per_unit", {0, 2, 3, 4, 6, 8, 12}}}) {}

 private:
  // The best candidate that keeps k whole, and the best for two ways to split it.
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    constexpr int64_t kMostRows = 48;
    const OrientedProduct product = OrientedProduct::Narrow(problem);
    if (IsCpu(device) || product.rows().outer > kMostRows) return {};
    const MachineModel machine = MachineModel::Measured(problem, device);
    std::vector<Guess> guesses;
    for (const int groups_per_unit : {0, 4, 8}) {
      Guess best;
      for (const SkinnyGroup& group : SkinnyCandidates(product, groups_per_unit)) {
        if (!group.Needs(problem).CheckFits(device).ok()) continue;
        const double efficiency = machine.Efficiency(SkinnyCycles(group, product, machine));
        if (efficiency > best.efficiency) best = {group.ToSettings(), efficiency};
      }
      if (best.efficiency > 0) guesses.push_back(best);
    }
    return guesses;
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    const OrientedProduct product = OrientedProduct::Narrow(problem);
    const SkinnyGroup group = SkinnyGroup::Of(settings);
    const GroupNeeds needs = group.Needs(problem);
    RT_RETURN_IF_ERROR(needs.CheckFits(plan.device()));
    const bool second_stage = group.groups_per_unit > 0;
    const TaskSize task = group.Task(product, plan.device().identity().compute_units());
    const Arg prefetch =
        PrefetchArg(product.columns(), SizeOf(problem.dtype()),
                    product.CountTiles(task) * product.CountParts(task), plan.device());
    product.Launch({.program = product.AddProgram(kMatmulSkinnyCl, SkinnyDefines(product, settings),
                                                  second_stage, /*run=*/1, plan),
                    .name = "matmul_skinny",
                    .group_size = needs.size,
                    .local_memory_bytes = needs.local_bytes,
                    .args = {prefetch}},
                   task, second_stage, plan);
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeSkinnyMatmul() { return std::make_shared<SkinnyMatmul>(); }

}  // namespace rooftune
