#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/core/failure.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/early_start.h"
#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/tensor_cores.h"
#include "kernels/matmul/tma.h"
#include "kernels/matmul/wgmma.cl.h"
#include "kernels/matmul/wgmma_group.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr int kMostStages = 16;

absl::StatusOr<TensorCoreFormat> WgmmaFormat(const MatmulProblem& problem,
                                             const v1::DeviceInfo& device) {
  RT_RETURN_IF_ERROR(CheckTmaSupport(device));
  if (problem.dtype() == kF64) return Unavailable("wgmma does not take f64");
  return TensorCoreFormatOf(problem);
}

PackedForm WgmmaForm(TensorCoreFormat format) { return PackedFormOf(format, /*wgmma=*/true); }

TensorCoreSchedule WgmmaSchedule(const MatmulProblem& problem, TensorCoreFormat format,
                                 const Settings& settings, const v1::DeviceInfo& device) {
  const bool transposed = settings.at("transposed") == 1;
  TensorCoreSchedule schedule = TensorCoreSchedule::For(
      problem, format, device, settings.at(transposed ? "tile_n" : "tile_m"),
      settings.at(transposed ? "tile_m" : "tile_n"), WgmmaGroup::kStepSlices,
      settings.at("split_k"));
  if (transposed) std::swap(schedule.tiles_m, schedule.tiles_n);
  return schedule;
}

int64_t Waves(const TensorCoreSchedule& schedule, const v1::DeviceInfo& device) {
  return CeilDiv(schedule.tasks(), device.identity().compute_units());
}

// A step takes as long as the slowest of the tensor cores, their reads of local memory, the loads
// from L2, and the latency of the ring. The figures are fitted to an H200.
double WgmmaTaskCycles(const MatmulProblem& problem, TensorCoreFormat format,
                       const WgmmaGroup& group, const TensorCoreSchedule& schedule, int64_t waves) {
  constexpr double kLoadBytesPerCycle = 72;
  constexpr double kStoreBytesPerCycle = 48;
  constexpr double kLeastStepCycles = 225;
  constexpr double kStartCycles = 1500;
  constexpr double kSustainedShare = 0.92;
  const double slab_cycles = std::max(group.tile_n / 2.0, 32 + group.tile_n / 4.0);
  const double multiply = StepProducts(format, WgmmaGroup::kStepSlices) * group.consumers() *
                          group.slabs() * slab_cycles / kSustainedShare;

  const MatmulOperand& a = group.transposed ? problem.shape().b : problem.shape().a;
  const MatmulOperand& b = group.transposed ? problem.shape().a : problem.shape().b;
  const auto rows = static_cast<double>(std::min<int64_t>(group.tile_m, a.outer));
  const auto columns = static_cast<double>(std::min<int64_t>(group.tile_n, b.outer));
  // TMA moves a short row no faster than a full one.
  const bool in_panels = !b.depth_major() && WgmmaForm(format) == PackedForm::kEitherMajor;
  const double slowdown = in_panels ? WgmmaGroup::kStepBytes / 2.0 / group.box_columns(2) : 1;
  const double load = (rows + columns * slowdown) * WgmmaGroup::kStepBytes / kLoadBytesPerCycle;

  const double step = std::max({multiply, load, kLeastStepCycles}) + load / 4;
  // A transposed tile leaves in short rows.
  const double store =
      rows * columns * group.out_bytes / kStoreBytesPerCycle * (group.transposed ? 2 : 1);
  const double steps = static_cast<double>(schedule.steps_per_task) * step;
  if (!group.has_epilogue) {
    // After a group's first task the ring is full, and a tile that is held leaves during the next.
    constexpr double kSwitchCycles = 800;
    const double later =
        kSwitchCycles + (group.holds_tile ? std::max(steps, store) : steps + store);
    return std::lerp(later, kStartCycles + steps + store, 1.0 / static_cast<double>(waves));
  }

  // The chunks that can wait are finished during the next tile's steps. That hides part of their
  // time, and more of it with a third consumer to keep the tensor cores busy. Fitted to an H100.
  constexpr double kCyclesPerNode = 3.0 / 128;
  const auto nodes = static_cast<double>(problem.epilogue()->nodes.expression.nodes().size());
  const double epilogue = rows * columns * nodes * kCyclesPerNode;
  const double waiting =
      std::min(1.0, 1.0 * (group.chunk_buffers + group.held_chunks) / group.chunks());
  const double hidden =
      std::min(waiting * epilogue * (group.consumers() == 3 ? 0.55 : 0.15), steps);
  return kStartCycles + steps + epilogue - hidden + store;
}

bool OutputIsMostTraffic(const MatmulShape& shape) {
  return 4 * shape.k() * (shape.m() + shape.n()) < shape.m() * shape.n();
}

// Bands of about 2048 rows make the tiles in flight cover a square. But memory takes a large
// output fastest in whole rows.
int UsualBand(const MatmulShape& shape, int tile_m, bool transposed) {
  if (!transposed && OutputIsMostTraffic(shape)) return 1;
  return tile_m > 128 ? 8 : 16;
}

// For one tile: upright, and transposed too if that cuts the product up differently.
void AddGuesses(const MatmulProblem& problem, TensorCoreFormat format, const v1::DeviceInfo& device,
                Settings settings, std::vector<Guess>& guesses) {
  int64_t upright_tasks = 0;
  for (const int transposed : {0, 1}) {
    settings["transposed"] = transposed;
    settings["band"] = UsualBand(problem.shape(), settings.at("tile_m"), transposed == 1);
    const absl::StatusOr<WgmmaGroup> group = WgmmaGroup::Fit(problem, format, settings, device);
    const TensorCoreSchedule schedule = WgmmaSchedule(problem, format, settings, device);
    if (!group.ok() || schedule.tasks() == upright_tasks) return;
    upright_tasks = schedule.tasks();
    if (settings.at("split_k") > 0 && schedule.splits == 1) continue;
    const double cycles =
        WgmmaTaskCycles(problem, format, *group, schedule, Waves(schedule, device));
    guesses.push_back(
        {settings, ExpectedEfficiency(problem, device, WgmmaForm(format), schedule, cycles)});
  }
}

// In the slots that wgmma_steps.cl names. The views are those of the kernel's A, B and C.
std::vector<v1::TensorMap> WgmmaMaps(const WgmmaGroup& group, TensorCoreFormat format,
                                     std::array<TensorView, 3> views,
                                     std::array<bool, 2> outer_major) {
  constexpr std::array kArguments = {0, 3, 6};
  constexpr int kOutputSlot = 2;
  constexpr int kFirstEdgeSlot = 3;
  const int in_bytes = SizeOf(LoadedDType(format));
  const bool tf32 = format == TensorCoreFormat::kTf32;
  std::vector<v1::TensorMap> maps;
  for (int side = 0; side < 2; side++) {
    TensorView& view = views[side];
    maps.push_back(view.ToMap(side, kArguments[side], in_bytes, tf32));
    view.box[1] = view.sizes[1] % view.box[1];
    if (outer_major[side] || view.box[1] == 0) continue;
    maps.push_back(view.ToMap(kFirstEdgeSlot + side, kArguments[side], in_bytes, tf32));
  }
  if (group.aligned_output)
    maps.push_back(views[kOutputSlot].ToMap(kOutputSlot, kArguments[kOutputSlot], group.out_bytes));
  return maps;
}

class WgmmaMatmul final : public MatmulRoutine {
 public:
  WgmmaMatmul()
      : MatmulRoutine(
            "matmul_wgmma", TensorCoreSources(kMatmulWgmmaCl),
            {{"tile_m", {64, 128, 192, 256}},
             {"tile_n", {16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 256}},
             {"stages", {3, 4, 6, kMostStages}},
             {"band", {1, 2, 4, 8, 16, 32}},
             {"split_k", {0, 1, 2}},
             {"transposed", {0, 1}}},
            {.if_absent = {{"transposed", 0}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    const absl::StatusOr<TensorCoreFormat> format = WgmmaFormat(problem, device);
    if (!format.ok()) return {};
    std::vector<Guess> guesses;
    for (const int tile_m : parameters()[0].values) {
      for (const int tile_n : parameters()[1].values) {
        for (const int split_k : {0, 1}) {
          AddGuesses(problem, *format, device,
                     {{"tile_m", tile_m},
                      {"tile_n", tile_n},
                      {"stages", kMostStages},
                      {"split_k", split_k}},
                     guesses);
        }
      }
    }
    guesses = BestGuesses(std::move(guesses));
    // The model does not see that memory which is saturated with writes can be faster with small
    // tiles and a short ring. They are too far from its own choice for a search to reach.
    if (guesses.size() > 1 && OutputIsMostTraffic(problem.shape())) {
      Guess small = guesses[1];
      small.settings = {{"tile_m", 128}, {"tile_n", 128}, {"stages", 3},
                        {"band", 1},     {"split_k", 0},  {"transposed", 0}};
      guesses.insert(guesses.begin() + 1, small);
    }
    return guesses;
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    RT_ASSIGN_OR_RETURN(const TensorCoreFormat format, WgmmaFormat(problem, plan.device()));
    RT_ASSIGN_OR_RETURN(WgmmaGroup group,
                        WgmmaGroup::Fit(problem, format, settings, plan.device()));
    group.aligned_output &= plan.uses_alignment();
    const MatmulShape& shape = problem.shape();
    const TensorCoreSchedule schedule = WgmmaSchedule(problem, format, settings, plan.device());
    PlacedOperand a = PackIfNeeded(problem, 0, WgmmaForm(format), plan);
    PlacedOperand b = PackIfNeeded(problem, 1, WgmmaForm(format), plan);
    const MatmulOperand weights = b.operand;
    if (group.transposed) std::swap(a, b);

    const int in_bytes = SizeOf(LoadedDType(format));
    const int b_panel = group.box_columns(in_bytes);
    const int chunk_span = group.box_columns(group.out_bytes);
    const TmaOperand left =
        TmaOperandOf(a, shape.batch_shape, in_bytes, group.tile_m, WgmmaGroup::kSlabRows);
    const TmaOperand right = TmaOperandOf(b, shape.batch_shape, in_bytes, group.tile_n, b_panel);
    const TensorView results = {.sizes = {shape.n(), shape.m(), schedule.splits * shape.batch()},
                                .strides = {shape.n(), shape.m() * shape.n()},
                                .box = {group.transposed ? WgmmaGroup::kWarpSpan : chunk_span,
                                        group.transposed ? chunk_span : WgmmaGroup::kWarpSpan}};
    for (const TensorView& view : {left.view, right.view, results}) {
      RT_RETURN_IF_ERROR(view.CheckLimits());
    }

    const Settings macros = group.Macros(in_bytes);
    const int program = AddMatmulProgram(
        problem, kMatmulWgmmaCl,
        TensorCoreDefines(problem, format, macros, a, b, schedule.writes_partials),
        group.has_epilogue ? WgmmaGroup::kEpilogueRun : kWritesPartials, plan, "sm_90a");

    // More groups than it takes to finish in the same number of waves would only compete.
    const int64_t groups = CeilDiv(schedule.tasks(), Waves(schedule, plan.device()));
    const Arg maps = plan.AddScratch(kU8, groups * WgmmaGroup::kMapsBytes);
    const Arg prefetch = PrefetchArg(weights, in_bytes, groups, plan.device());
    LaunchTasks(problem, schedule, plan, [&](const Arg& c) -> Kernel {
      return {.program = program,
              .name = "matmul_wgmma",
              .groups = groups,
              .group_size = group.size(),
              .local_memory_bytes = group.local_bytes(),
              .args = {a.data, OperandArg(left.matrices, shape.batch_shape), left.view.ToArg(),
                       b.data, OperandArg(right.matrices, shape.batch_shape), right.view.ToArg(), c,
                       results.ToArg(), schedule.ToArg(settings.at("band")), prefetch, maps,
                       Arg::ErrorWord()},
              .tensor_maps = WgmmaMaps(group, format, {left.view, right.view, results},
                                       {a.outer_major(), b.outer_major()})};
    });
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeWgmmaMatmul() { return std::make_shared<WgmmaMatmul>(); }

}  // namespace rooftune
