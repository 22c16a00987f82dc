#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/attention/routines.h"
#include "kernels/attention/tasks.h"
#include "kernels/attention/tensor_cores.h"
#include "kernels/attention/wgmma.cl.h"
#include "kernels/core/failure.h"
#include "kernels/matmul/tensor_cores.h"
#include "kernels/matmul/tma.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// These mirror wgmma_loads.cl.
constexpr int kConsumerRows = 64;
constexpr int kPanelColumns = 64;
constexpr int kTensorMapsBytes = 3 * kTensorMapBytes;
constexpr int kOtherLocalBytes = 1792;  // Alignment, drafts of the maps, barriers and Work.
enum class TaskOrder { kByHead = 0, kLongestFirst = 1, kInPairs = 2 };

// How a group spends its registers and local memory.
struct WgmmaAttentionGroup {
  int tile_m() const { return consumers * kConsumerRows; }
  int size() const { return 128 * (consumers + 1); }
  int query_bytes() const { return 2 * tile_m() * static_cast<int>(RoundUp(head_size, 64)); }
  int step_bytes() const {
    return 2 * tile_n * static_cast<int>(RoundUp(head_size, 64) + RoundUp(value_size, 64));
  }
  int local_bytes() const {
    return query_stages * query_bytes() + stages * step_bytes() + kOtherLocalBytes;
  }

  // A compute unit has 512 registers for each lane of a warpgroup, which it deals out in eights.
  // The warpgroups start with equal shares, and the producers can do with less.
  int producer_registers() const { return consumers == 3 ? 32 : 40; }
  int consumer_registers() const {
    const int all = 512 / (consumers + 1) / 8 * 8 * (consumers + 1);
    return consumers == 1 ? 255 : (all - producer_registers()) / consumers;
  }

  int consumers = 0;
  int tile_n = 0;
  int head_size = 0;  // This and the next are padded.
  int value_size = 0;
  int query_stages = 1;
  int stages = 2;
};

// A second stage for q comes first if there is room, and then up to `stages` for k and v.
absl::StatusOr<WgmmaAttentionGroup> FitWgmmaAttention(const AttentionProblem& problem,
                                                      const Settings& settings,
                                                      const v1::DeviceInfo& device) {
  constexpr int kOtherRegisters = 32;
  RT_RETURN_IF_ERROR(CheckTmaSupport(device));
  RT_RETURN_IF_ERROR(CheckTensorCoreAttention(problem));
  WgmmaAttentionGroup group = {
      .consumers = settings.at("tile_m") / kConsumerRows,
      .tile_n = settings.at("tile_n"),
      .head_size = static_cast<int>(RoundUp(problem.geometry().head_size, 16)),
      .value_size = static_cast<int>(RoundUp(problem.geometry().value_size, 16))};
  const auto spare = [&] {
    return static_cast<int>(device.local_memory_bytes()) - group.local_bytes();
  };
  const int mask_registers = problem.geometry().mask_per_row() ? group.tile_n / 4 : 0;
  const int registers =
      group.tile_n * 3 / 4 + group.value_size / 2 + mask_registers + kOtherRegisters;
  if (registers > group.consumer_registers() || spare() < 0) {
    return Unavailable(
        absl::StrFormat("a %dx%d tile needs more registers or local memory than a group has",
                        group.tile_m(), group.tile_n));
  }
  if (spare() >= group.query_bytes()) group.query_stages = 2;
  group.stages = std::min(group.stages + spare() / group.step_bytes(), settings.at("stages"));
  return group;
}

// A task is a tile of one head's queries, so heads that share k and v are not packed together.
AttentionTasks WgmmaAttentionTasks(AttentionGeometry geometry, const WgmmaAttentionGroup& group,
                                   const v1::DeviceInfo& device) {
  geometry.batch_shape.push_back(std::exchange(geometry.group, 1));
  return AttentionTasks::For(geometry, device, group.tile_m(), group.tile_n, /*split_keys=*/0);
}

// A step is bound by the softmax for small head sizes, and by the products for large ones.
// The figures are fitted to an H200.
double WgmmaAttentionTaskCycles(const WgmmaAttentionGroup& group, const AttentionTasks& tasks) {
  const double products = group.tile_n * (group.head_size + group.value_size) / 32.0;
  const double softmax = 150 * (group.consumers - 1) +
                         (10 + 2 * group.consumers) * (0.75 * group.tile_n + products / 16);
  const double step = std::max(softmax, 260 + 1.14 * group.consumers * products);
  const double between_tasks = 700.0 * group.consumers + (group.query_stages == 1 ? 1000 : 0);
  return tasks.mean_steps * step + between_tasks;
}

// Pairs keep a head's keys in L2, but are twice as coarse to share out.
TaskOrder OrderOf(const AttentionGeometry& geometry, int64_t tasks, int64_t units) {
  constexpr int64_t kCachedBytesPerUnit = 128 << 10;
  if (geometry.causality == Causality::kNone) return TaskOrder::kByHead;
  const int64_t head_bytes = 2 * geometry.keys * (geometry.head_size + geometry.value_size);
  const bool fits_cache = geometry.kv_heads() <= kCachedBytesPerUnit * units / head_bytes;
  const bool pairs_fill_units = 8 * tasks >= 7 * RoundUp(tasks, 2 * units);
  return !fits_cache && pairs_fill_units ? TaskOrder::kInPairs : TaskOrder::kLongestFirst;
}

// A tensor map has one axis for all matrices. It starts at the lowest and steps by the greatest
// common divisor of their strides, so every matrix lies on it, whatever the view. Rewrites
// `strides` to count along that axis.
TensorView ViewForTma(const AttentionGeometry& geometry, AttentionStrides& strides, int64_t rows,
                      int64_t columns, int tile_rows) {
  constexpr int64_t kLeastStride = 8;  // Stands in along an axis of size 1.
  int64_t step = 0;
  int64_t lowest = 0;
  int64_t highest = 0;
  const auto add_axis = [&](int64_t size, int64_t stride) {
    step = std::gcd(step, stride);
    (stride < 0 ? lowest : highest) += (size - 1) * stride;
  };
  add_axis(geometry.group, strides.head);
  for (size_t axis = 0; axis < geometry.batch_shape.size(); axis++) {
    add_axis(geometry.batch_shape[axis], strides.batch[axis]);
  }
  step = std::max(step, kLeastStride);
  const TensorView view = {.offset = strides.offset + lowest,
                           .sizes = {columns, rows, (highest - lowest) / step + 1},
                           .strides = {std::max(strides.row, kLeastStride), step},
                           .box = {kPanelColumns, tile_rows}};
  strides.offset = -lowest / step;
  strides.head /= step;
  for (int64_t& stride : strides.batch) {
    stride /= step;
  }
  return view;
}

class WgmmaAttention final : public RoutineFor<AttentionProblem> {
 public:
  WgmmaAttention()
      : RoutineFor("attention_wgmma", {kAttentionWgmmaCl, AttentionPackSource()},
                   {{"tile_m", {64, 128, 192}},
                    {"tile_n", {48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208}},
                    {"stages", {2, 3, 4}},
                    {"turns", {0, 1}}}) {}

 private:
  std::vector<Guess> InferFor(const AttentionProblem& problem,
                              const v1::DeviceInfo& device) const override {
    std::vector<Guess> guesses;
    for (const int tile_m : parameters()[0].values) {
      for (const int tile_n : parameters()[1].values) {
        const Settings settings = {
            {"tile_m", tile_m}, {"tile_n", tile_n}, {"stages", 4}, {"turns", tile_m > 128 ? 1 : 0}};
        const absl::StatusOr<WgmmaAttentionGroup> group =
            FitWgmmaAttention(problem, settings, device);
        if (!group.ok()) continue;
        constexpr double kStartCycles = 4000;  // To write the tensor maps and fill the pipeline.
        const AttentionTasks tasks = WgmmaAttentionTasks(problem.geometry(), *group, device);
        const auto waves =
            static_cast<double>(CeilDiv(tasks.count, device.identity().compute_units()));
        const double cycles = WgmmaAttentionTaskCycles(*group, tasks) + kStartCycles / waves;
        guesses.push_back({settings, AttentionEfficiency(problem, device, tasks, cycles)});
      }
    }
    return BestGuesses(std::move(guesses));
  }

  absl::Status PlanFor(const AttentionProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    RT_ASSIGN_OR_RETURN(const WgmmaAttentionGroup group,
                        FitWgmmaAttention(problem, settings, plan.device()));
    if (group.consumers == 1 && settings.at("turns") != 0) {
      return Unavailable("taking turns needs a tile of 128 queries or more");
    }
    RT_ASSIGN_OR_RETURN(AttentionOperands operands, PackUnalignedOperands(problem, plan));
    AttentionGeometry& shape = operands.geometry;
    const std::array views = {
        ViewForTma(shape, shape.q, shape.queries, shape.head_size, group.tile_m()),
        ViewForTma(shape, shape.k, shape.keys, shape.head_size, group.tile_n),
        ViewForTma(shape, shape.v, shape.keys, shape.value_size, group.tile_n)};
    std::vector<v1::TensorMap> maps;
    for (int input = 0; input < std::ssize(views); input++) {
      RT_RETURN_IF_ERROR(views[input].CheckLimits());
      maps.push_back(views[input].ToMap(input, input, SizeOf(problem.dtype())));
    }

    const AttentionTasks tasks = WgmmaAttentionTasks(shape, group, plan.device());
    const int64_t groups = std::min<int64_t>(tasks.count, plan.device().identity().compute_units());
    const TaskOrder order = OrderOf(shape, tasks.count, groups);
    const std::array schedule = {shape.kv_heads() * shape.group, tasks.row_tiles,
                                 static_cast<int64_t>(order)};
    const Defines defines = FragmentDefines(problem,
                                            {{"consumers", group.consumers},
                                             {"tile_n", group.tile_n},
                                             {"wgmma_value_size", group.value_size},
                                             {"query_stages", group.query_stages},
                                             {"stages", group.stages},
                                             {"turns", settings.at("turns")},
                                             {"a_outer_major", 0},
                                             {"b_outer_major", 0},
                                             {"producer_registers", group.producer_registers()},
                                             {"consumer_registers", group.consumer_registers()}},
                                            plan);
    plan.Launch({.program = plan.AddProgram(kAttentionWgmmaCl, defines, "sm_90a"),
                 .name = "attention_wgmma",
                 .groups = groups,
                 .group_size = group.size(),
                 .local_memory_bytes = group.local_bytes(),
                 .args = operands.Args(
                     problem, {Arg::Output(0), views[0].ToArg(), views[1].ToArg(), views[2].ToArg(),
                               Arg::Indices(schedule), Arg::Constant(problem.scale()),
                               plan.AddScratch(kU8, groups * kTensorMapsBytes), Arg::ErrorWord()}),
                 .tensor_maps = maps});
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeWgmmaAttention() { return std::make_shared<WgmmaAttention>(); }

}  // namespace rooftune
