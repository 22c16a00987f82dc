#include <algorithm>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/narrow.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/packets.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/skinny.cl.h"
#include "kernels/matmul/split_k.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {
namespace {

// The compile-time sizes of skinny.cl.
struct SkinnyGroup {
  static SkinnyGroup Of(const Settings& settings) {
    return {settings.at("rows"), settings.at("columns"), settings.at("depth"),
            settings.at("column_threads"), settings.at("depth_threads")};
  }

  Settings ToSettings(int groups_per_unit) const {
    return {{"rows", rows},
            {"columns", columns},
            {"depth", depth},
            {"column_threads", column_threads},
            {"depth_threads", depth_threads},
            {"hint", 0},
            {"pair", 0},
            {"groups_per_unit", groups_per_unit}};
  }

  int size() const { return column_threads * depth_threads; }
  int tile_columns() const { return column_threads * columns; }
  int step_depth() const { return depth_threads * depth; }

  int local_elements() const {
    const int narrow = rows * (step_depth() + 4);
    const int sums = depth_threads * (std::min(rows, 4) * tile_columns() + 1);
    return static_cast<int>(RoundUp(std::max(2 * narrow, sums), 4));
  }

  // About how many 32-bit registers a work-item takes: its sums, two steps, and the rest.
  int Registers(int element_bytes, int sum_bytes) const {
    const int narrow = static_cast<int>(CeilDiv(int64_t{rows} * depth, column_threads));
    return ((rows * columns + narrow) * sum_bytes + 2 * columns * depth * element_bytes) / 4 + 28;
  }

  int rows = 1;
  int columns = 1;
  int depth = 1;
  int column_threads = 1;
  int depth_threads = 1;
};

// A group for `rows` that keeps 64 to 128 bytes a work-item in flight, and whose tile is wide
// enough that reading the narrow operand costs little beside the wide one.
SkinnyGroup StreamingGroup(int rows, const MatmulOperand& wide, int element_bytes) {
  const int packet = 16 / element_bytes;
  if (wide.depth_major()) {
    const int column_threads = std::clamp(2 * rows, 4, 16);
    const int depth = std::max(rows <= 4 ? 2 * packet : packet, 4);
    return {rows, 4, depth, column_threads, 128 / column_threads};
  }
  const int columns = rows <= 8 ? packet : std::min(packet, 4);
  return {rows, columns, 8, 32, 4};
}

// Trades columns for depth until the tiles fill the device, or a further trade would waste cache
// lines or depth.
SkinnyGroup NarrowedGroup(SkinnyGroup group, const OrientedProduct& product, int64_t wanted_tasks) {
  const int least_threads = product.columns.depth_major() ? std::max(group.rows / 2, 1) : 4;
  while (group.column_threads > least_threads && group.step_depth() < product.shape.k() &&
         CountNarrowTasks(product, {group.rows, group.tile_columns()}) < wanted_tasks) {
    group.column_threads /= 2;
    group.depth_threads *= 2;
  }
  return group;
}

// Gives up the parts of a group that a small problem would leave idle.
SkinnyGroup FittedGroup(SkinnyGroup group, const OrientedProduct& product) {
  while (group.depth_threads > 1 && group.step_depth() >= 2 * product.shape.k() &&
         group.column_threads < 128) {
    group.depth_threads /= 2;
    group.column_threads *= 2;
  }
  while (group.tile_columns() >= 2 * product.columns.outer && group.tile_columns() > 1) {
    if (group.column_threads > group.rows || group.columns == 1) {
      if (group.column_threads <= group.rows) break;
      group.column_threads /= 2;
      group.depth_threads *= 2;
    } else {
      group.columns /= 2;
    }
  }
  return group;
}

double SkinnyCycles(const SkinnyGroup& group, int groups_per_unit, const MatmulProblem& problem,
                    const MachineModel& machine) {
  constexpr double kMemoryLatency = 900;
  constexpr double kStartAndEnd = 2000;
  const OrientedProduct product = OrientedProduct::Narrow(problem.shape());
  const int element_bytes = SizeOf(problem.dtype());
  const int64_t tasks = CountNarrowTasks(product, {group.rows, group.tile_columns()});
  const int64_t all_steps = std::max<int64_t>(CeilDiv(product.shape.k(), group.step_depth()), 1);
  const int64_t parts = std::clamp<int64_t>(groups_per_unit * machine.units / tasks, 1, all_steps);
  const auto steps = static_cast<double>(CeilDiv(all_steps, parts));
  const int64_t per_unit = CeilDiv(tasks * parts, machine.units);
  const int resident =
      std::max((1 << 16) / (group.size() * group.Registers(element_bytes, machine.sum_bytes)), 1);

  // Beside its multiply-adds, each element costs about as much as four more.
  const double step_issue = group.tile_columns() * group.step_depth() * (1.3 * group.rows + 4) /
                            machine.products_per_cycle;
  const double issue = static_cast<double>(per_unit) * steps * step_issue;
  const double waiting =
      static_cast<double>(CeilDiv(per_unit, resident)) * (kStartAndEnd + steps * kMemoryLatency);
  const double split =
      groups_per_unit > 0 ? machine.SplitCycles(parts * problem.outputs()[0].elements()) : 0;
  return std::max({issue, waiting, 0.95 * machine.memory_cycles}) + split;
}

class SkinnyMatmul final : public RoutineFor<MatmulProblem> {
 public:
  SkinnyMatmul()
      : RoutineFor("matmul_skinny", {kMatmulSkinnyCl, SplitKSource()},
                   {{"rows", {1, 2, 4, 8, 16, 32}},
                    {"columns", {1, 2, 4, 8}},
                    {"depth", {4, 8, 16, 32}},
                    {"column_threads", {1, 2, 4, 8, 16, 32, 64, 128}},
                    {"depth_threads", {1, 2, 4, 8, 16, 32, 64, 128}},
                    {"hint", {0, 1, 2}},
                    {"pair", {0, 1}},
                    {"groups_per_unit", {0, 1, 2, 3, 4, 6, 8, 12, 16, 32}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    constexpr int64_t kMostRows = 48;
    const OrientedProduct product = OrientedProduct::Narrow(problem.shape());
    if (IsCpu(device) || product.rows.outer > kMostRows) return {};
    const MachineModel machine(problem, device);
    const auto rows = static_cast<int>(Anchor(product.rows.outer, 16));
    const SkinnyGroup streaming = StreamingGroup(rows, product.columns, SizeOf(problem.dtype()));
    const auto guess = [&](const SkinnyGroup& any_size, int groups_per_unit) {
      const SkinnyGroup group = FittedGroup(any_size, product);
      return Guess{group.ToSettings(groups_per_unit),
                   machine.Efficiency(SkinnyCycles(group, groups_per_unit, problem, machine))};
    };
    return {guess(NarrowedGroup(streaming, product, 3 * machine.units), 0),
            guess(streaming, rows <= 4 ? 4 : 3), guess(streaming, 12)};
  }

  absl::Status PlanFor(const MatmulProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    const OrientedProduct product = OrientedProduct::Narrow(problem.shape());
    const SkinnyGroup group = SkinnyGroup::Of(settings);
    const int element_bytes = SizeOf(problem.dtype());
    const int sum_bytes = SizeOf(problem.accumulation_dtype());
    const int registers = group.Registers(element_bytes, sum_bytes);
    const int most_registers = std::min(255, (1 << 16) / group.size());
    if (registers > most_registers) {
      return Unavailable(
          absl::StrFormat("it needs about %d registers, and each of %d work-items has %d",
                          registers, group.size(), most_registers));
    }

    const int64_t groups_per_unit = settings.at("groups_per_unit");
    const bool wide_depth_major = product.columns.depth_major();
    Settings compiled = settings;
    compiled.erase("groups_per_unit");
    const Defines defines =
        MatmulDefines(problem, compiled)
            .Set("IN_BYTES", element_bytes)
            .Set("SPLIT_K", groups_per_unit > 0 ? 1 : 0)
            .Set("NARROW_DEPTH_MAJOR", product.rows.depth_major() ? 1 : 0)
            .Set("WIDE_DEPTH_MAJOR", wide_depth_major ? 1 : 0)
            .Set("WIDTH", PacketWidth(product.columns, problem.dtype(),
                                      wide_depth_major ? group.depth : group.columns));
    LaunchNarrow(problem,
                 {.rows = group.rows,
                  .columns = group.tile_columns(),
                  .wanted_groups = groups_per_unit * plan.device().identity().compute_units(),
                  .depth_step = std::min(group.step_depth(), 256)},
                 {.program = plan.AddProgram(kMatmulSkinnyCl, defines),
                  .name = "matmul_skinny",
                  .group_size = group.size(),
                  .local_memory_bytes = int64_t{group.local_elements()} * sum_bytes},
                 plan);
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeSkinnyMatmul() { return std::make_shared<SkinnyMatmul>(); }

}  // namespace rooftune
