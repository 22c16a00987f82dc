#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/early_start.h"
#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/tensor_cores.h"
#include "kernels/matmul/tma.h"
#include "kernels/matmul/wgmma.cl.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// These mirror wgmma.cl and the files that it includes.
constexpr int kWarpgroup = 128;
constexpr int kSlabRows = 64;
constexpr int kStepBytes = kBoxRowBytes;
constexpr int kStepSlices = kStepBytes / kSliceBytes;
constexpr int kChunkRows = 16;
constexpr int kMapsBytes = 5 * 128;
constexpr int kBarrierBytes = 16;  // For each stage.
constexpr int kAlignmentBytes = 1024;

constexpr int kEpilogueRun = 8;

constexpr int kMostStages = 16;

// How a group spends its registers and local memory.
struct WgmmaGroup {
  int consumers() const { return tile_m == 4 * kSlabRows ? 2 : tile_m / kSlabRows; }
  int slabs() const { return tile_m / kSlabRows / consumers(); }
  int size() const { return kWarpgroup * (consumers() + 1); }
  int stage_bytes() const { return (tile_m + tile_n) * kStepBytes + kBarrierBytes; }

  // The widest boxes that tile the columns, in elements of `bytes` each.
  int box_columns(int bytes) const { return std::gcd(tile_n, kStepBytes / bytes); }

  int chunks() const { return slabs() * tile_n / box_columns(out_bytes); }

  // Of one chunk buffer for each consumer warp.
  int buffer_bytes() const {
    return 4 * consumers() * kChunkRows * box_columns(out_bytes) * out_bytes;
  }
  int local_bytes() const {
    return stages * stage_bytes() + chunk_buffers * buffer_bytes() + kMapsBytes + kAlignmentBytes;
  }

  // A compute unit has 512 registers for each lane of a warpgroup, allocated in multiples of 8.
  // The warpgroups start with equal shares, and the producer can do with less.
  int even_registers() const { return 512 / (consumers() + 1) / 8 * 8; }
  int producer_registers() const { return consumers() == 3 ? 32 : 40; }
  int consumer_registers() const {
    const int all = even_registers() * (consumers() + 1);
    return consumers() == 1 ? 255 : (all - producer_registers()) / consumers();
  }

  int tile_m = 0;
  int tile_n = 0;
  int out_bytes = 0;
  int stages = 0;
  int chunk_buffers = 0;
  bool holds_tile = false;
  bool has_epilogue = false;
  int held_chunks = 0;  // See wgmma_epilogue.cl.
};

// For the expression's own values, a run of each output, and two of each input: this piece's and
// the next one's.
int EpilogueRegisters(const MatmulEpilogue& epilogue) {
  constexpr int kForExpression = 12;
  int bytes = 0;
  for (const Layout& input : epilogue.row_starts) {
    bytes += 2 * kEpilogueRun * SizeOf(input.dtype);
  }
  for (const Layout& output : epilogue.nodes.outputs) {
    bytes += kEpilogueRun * SizeOf(output.dtype);
  }
  return kForExpression + bytes / 4;
}

// The setting `stages` is an upper limit: fewer are used if local memory is short.
absl::StatusOr<WgmmaGroup> FitWgmmaGroup(const MatmulProblem& problem, TensorCoreFormat format,
                                         const Settings& settings, const v1::DeviceInfo& device) {
  constexpr int kOtherRegisters = 32;
  const bool writes_partials = WritesPartials(problem, settings.at("split_k"));
  WgmmaGroup group = {.tile_m = settings.at("tile_m"),
                      .tile_n = settings.at("tile_n"),
                      .out_bytes = SizeOf(WrittenDType(problem, writes_partials)),
                      .chunk_buffers = 2,
                      .has_epilogue = problem.epilogue() != nullptr && !writes_partials};
  const int sums = group.slabs() * group.tile_n / 2;
  const int needed = (SumsByStep(format) ? 2 : 1) * sums + kOtherRegisters +
                     (group.has_epilogue ? EpilogueRegisters(*problem.epilogue()) : 0);
  // The assembler also wants each instruction to fit the registers that a work-item starts with.
  if (needed > group.consumer_registers() ||
      group.tile_n / 2 + kOtherRegisters > group.even_registers()) {
    return Unavailable(absl::StrFormat("a %dx%d tile needs more registers than a group has",
                                       group.tile_m, group.tile_n));
  }
  group.holds_tile = group.out_bytes == 2 && needed + sums / 2 <= group.consumer_registers();

  const auto spare = [&] {
    return static_cast<int>(device.local_memory_bytes()) - group.local_bytes();
  };
  group.stages = std::clamp(spare() / group.stage_bytes(), 2, settings.at("stages"));
  const int more_buffers = std::max(spare() / group.buffer_bytes(), 0);
  group.chunk_buffers = std::min(group.chunk_buffers + more_buffers, std::max(group.chunks(), 2));
  if (group.has_epilogue && group.out_bytes == 2) {
    const int fitting = (group.consumer_registers() - needed) / (sums / 2 / group.chunks());
    group.held_chunks = std::clamp(group.chunks() - group.chunk_buffers, 0, fitting);
  }
  return group;
}

absl::StatusOr<TensorCoreFormat> WgmmaFormat(const MatmulProblem& problem,
                                             const v1::DeviceInfo& device) {
  RT_RETURN_IF_ERROR(CheckTmaSupport(device));
  if (problem.dtype() == kF64) return Unavailable("wgmma does not take f64");
  return TensorCoreFormatOf(problem);
}

PackedForm WgmmaForm(TensorCoreFormat format) { return PackedFormOf(format, /*wgmma=*/true); }

TensorCoreSchedule WgmmaSchedule(const MatmulProblem& problem, TensorCoreFormat format,
                                 const Settings& settings, const v1::DeviceInfo& device) {
  return TensorCoreSchedule::For(problem, format, device, settings.at("tile_m"),
                                 settings.at("tile_n"), kStepSlices, settings.at("split_k"));
}

// A step takes as long as the slowest of the tensor cores, their reads of local memory, the loads
// from L2, and the latency of the ring. The figures are fitted to an H200.
double WgmmaTaskCycles(const MatmulProblem& problem, TensorCoreFormat format,
                       const WgmmaGroup& group, const TensorCoreSchedule& schedule) {
  constexpr double kLoadBytesPerCycle = 72;
  constexpr double kStoreBytesPerCycle = 48;
  constexpr double kLeastStepCycles = 225;
  constexpr double kStartCycles = 1500;
  constexpr double kSustainedShare = 0.92;
  const double slab_cycles = std::max(group.tile_n / 2.0, 32 + group.tile_n / 4.0);
  const double multiply = StepProducts(format, kStepSlices) * group.consumers() * group.slabs() *
                          slab_cycles / kSustainedShare;

  const MatmulShape& shape = problem.shape();
  const auto rows = static_cast<double>(std::min<int64_t>(group.tile_m, shape.m()));
  const auto columns = static_cast<double>(std::min<int64_t>(group.tile_n, shape.n()));
  // TMA moves a short row no faster than a full one.
  const bool in_panels = !shape.b.depth_major() && WgmmaForm(format) == PackedForm::kEitherMajor;
  const double slowdown = in_panels ? kStepBytes / 2.0 / group.box_columns(2) : 1;
  const double load = (rows + columns * slowdown) * kStepBytes / kLoadBytesPerCycle;

  const double step = std::max({multiply, load, kLeastStepCycles}) + load / 4;
  const double store = rows * columns * group.out_bytes / kStoreBytesPerCycle;
  const double steps = static_cast<double>(schedule.steps_per_task) * step;
  if (!group.has_epilogue) return kStartCycles + steps + store;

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

// The macros other than those of TensorCoreDefines.
Settings WgmmaMacros(const WgmmaGroup& group, int in_bytes, int64_t n) {
  return {{"tile_m", group.tile_m},
          {"tile_n", group.tile_n},
          {"slices", kStepSlices},
          {"step_slices", kStepSlices},
          {"consumers", group.consumers()},
          {"slabs", group.slabs()},
          {"stages", group.stages},
          {"b_panel", group.box_columns(in_bytes)},
          {"out_bytes", group.out_bytes},
          {"chunk_columns", group.box_columns(group.out_bytes)},
          {"chunk_buffers", group.chunk_buffers},
          {"hold_tile", group.holds_tile},
          {"held_chunks", group.held_chunks},
          {"producer_registers", group.producer_registers()},
          {"consumer_registers", group.consumer_registers()},
          {"aligned_output", !group.has_epilogue && n * group.out_bytes % 16 == 0}};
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
             {"split_k", {0, 1, 2}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    const absl::StatusOr<TensorCoreFormat> format = WgmmaFormat(problem, device);
    if (!format.ok()) return {};
    std::vector<Guess> guesses;
    for (const int tile_m : parameters()[0].values) {
      for (const int tile_n : parameters()[1].values) {
        for (const int split_k : {0, 1}) {
          // Bands of about 2048 rows make the tiles in flight cover a square.
          const Settings settings = {{"tile_m", tile_m},
                                     {"tile_n", tile_n},
                                     {"stages", kMostStages},
                                     {"band", tile_m > 128 ? 8 : 16},
                                     {"split_k", split_k}};
          const absl::StatusOr<WgmmaGroup> group =
              FitWgmmaGroup(problem, *format, settings, device);
          const TensorCoreSchedule schedule = WgmmaSchedule(problem, *format, settings, device);
          if (!group.ok() || (split_k > 0 && schedule.splits == 1)) continue;
          guesses.push_back(
              {settings, ExpectedEfficiency(problem, device, WgmmaForm(*format), schedule,
                                            WgmmaTaskCycles(problem, *format, *group, schedule))});
        }
      }
    }
    return BestGuesses(std::move(guesses));
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    RT_ASSIGN_OR_RETURN(const TensorCoreFormat format, WgmmaFormat(problem, plan.device()));
    RT_ASSIGN_OR_RETURN(const WgmmaGroup group,
                        FitWgmmaGroup(problem, format, settings, plan.device()));
    const MatmulShape& shape = problem.shape();
    const TensorCoreSchedule schedule = WgmmaSchedule(problem, format, settings, plan.device());
    const PlacedOperand a = PackIfNeeded(problem, 0, WgmmaForm(format), plan);
    const PlacedOperand b = PackIfNeeded(problem, 1, WgmmaForm(format), plan);

    const int in_bytes = SizeOf(LoadedDType(format));
    const int b_panel = group.box_columns(in_bytes);
    const int chunk_columns = group.box_columns(group.out_bytes);
    const TmaOperand left = TmaOperandOf(a, shape.batch_shape, in_bytes, group.tile_m, kSlabRows);
    const TmaOperand right = TmaOperandOf(b, shape.batch_shape, in_bytes, group.tile_n, b_panel);
    const TensorView results = {.sizes = {shape.n(), shape.m(), schedule.splits * shape.batch()},
                                .strides = {shape.n(), shape.m() * shape.n()},
                                .box = {chunk_columns, kChunkRows}};
    for (const TensorView& view : {left.view, right.view, results}) {
      RT_RETURN_IF_ERROR(view.CheckLimits());
    }

    const Settings macros = WgmmaMacros(group, in_bytes, shape.n());
    const int program =
        AddMatmulProgram(problem, kMatmulWgmmaCl,
                         TensorCoreDefines(problem, format, macros, a, b, schedule.writes_partials),
                         group.has_epilogue ? kEpilogueRun : kWritesPartials, plan, "sm_90a");

    // More groups than it takes to finish in the same number of waves would only compete.
    const int64_t waves = CeilDiv(schedule.tasks(), plan.device().identity().compute_units());
    const int64_t groups = CeilDiv(schedule.tasks(), waves);
    RT_ASSIGN_OR_RETURN(const Arg maps, plan.AddEarlyScratch(groups * kMapsBytes));
    const Arg prefetch = PrefetchArg(b.operand, in_bytes, groups, plan.device());
    LaunchTasks(problem, schedule, plan, [&](const Arg& c) -> Kernel {
      return {.program = program,
              .name = "matmul_wgmma",
              .groups = groups,
              .group_size = group.size(),
              .local_memory_bytes = group.local_bytes(),
              .args = {a.data, OperandArg(left.matrices, shape.batch_shape), left.view.ToArg(),
                       b.data, OperandArg(right.matrices, shape.batch_shape), right.view.ToArg(), c,
                       results.ToArg(), schedule.ToArg(settings.at("band")), prefetch, maps,
                       Arg::ErrorWord()}};
    });
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeWgmmaMatmul() { return std::make_shared<WgmmaMatmul>(); }

}  // namespace rooftune
