#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/units.h"
#include "kernels/matmul/wgmma.cl.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// These mirror wgmma.cl and the files that it includes.
constexpr int kWarpgroup = 128;
constexpr int kSlabRows = 64;
constexpr int kStepSlices = 4;
constexpr int kStepBytes = kStepSlices * kSliceBytes;
constexpr int kChunkRows = 16;
constexpr int kMapsBytes = 3 * 128;
constexpr int kBarrierBytes = 16;  // For each stage.
constexpr int kAlignmentBytes = 1024;

constexpr int kMostStages = 16;

// How a group spends its registers and local memory.
struct WgmmaGroup {
  int consumers() const { return tile_m == 4 * kSlabRows ? 2 : tile_m / kSlabRows; }
  int slabs() const { return tile_m / kSlabRows / consumers(); }
  int size() const { return kWarpgroup * (consumers() + 1); }
  int stage_bytes() const { return (tile_m + tile_n) * kStepBytes + kBarrierBytes; }

  // The widest boxes that tile the columns, in elements of `bytes` each.
  int box_columns(int bytes) const { return std::gcd(tile_n, kStepBytes / bytes); }

  // Of one chunk buffer for each consumer warp.
  int buffer_bytes() const {
    return 4 * consumers() * kChunkRows * box_columns(out_bytes) * out_bytes;
  }
  int local_bytes() const {
    return stages * stage_bytes() + chunk_buffers * buffer_bytes() + kMapsBytes + kAlignmentBytes;
  }

  // A compute unit has 512 registers for each lane of a warpgroup, which it deals out in eights.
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
};

// `stages` is a wish, granted as far as there is room.
absl::StatusOr<WgmmaGroup> FitWgmmaGroup(const MatmulProblem& problem, UnitFormat format,
                                         const Settings& settings, const v1::DeviceInfo& device) {
  constexpr int kOtherRegisters = 32;
  WgmmaGroup group = {.tile_m = settings.at("tile_m"),
                      .tile_n = settings.at("tile_n"),
                      .out_bytes = SizeOf(WrittenDType(problem, settings.at("split_k") > 0)),
                      .chunk_buffers = 2};
  const int sums = group.slabs() * group.tile_n / 2;
  const int needed = (format == UnitFormat::kSplit ? 2 : 1) * sums + kOtherRegisters;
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
  const int chunks = group.slabs() * group.tile_n / group.box_columns(group.out_bytes);
  const int more_buffers = std::max(spare() / group.buffer_bytes(), 0);
  group.chunk_buffers = std::min(group.chunk_buffers + more_buffers, std::max(chunks, 2));
  return group;
}

// tma.cl's TensorView.
struct TensorView {
  Arg ToArg() const {
    return Arg::Indices(
        std::array{offset, sizes[0], sizes[1], sizes[2], strides[0], strides[1], box[0], box[1]});
  }

  absl::Status CheckEngineLimits() const {
    constexpr int64_t kLongestAxis = std::numeric_limits<int32_t>::max() - 256;
    constexpr int64_t kLongestStride = int64_t{1} << 38;
    if (std::ranges::max(sizes) > kLongestAxis || std::ranges::max(strides) >= kLongestStride) {
      return Unavailable(absl::StrFormat("the copy engine cannot address %dx%dx%d elements",
                                         sizes[2], sizes[1], sizes[0]));
    }
    return absl::OkStatus();
  }

  int64_t offset = 0;
  std::array<int64_t, 3> sizes;
  std::array<int64_t, 2> strides;
  std::array<int64_t, 2> box;
};

struct EngineOperand {
  TensorView view;
  MatmulOperand matrices;  // Its matrix_start is a position along the view's last axis.
};

// The engine has one axis for the whole batch. It starts at the lowest matrix and steps by the
// greatest common divisor of the batch strides, so every matrix lies on it, whatever the view.
EngineOperand ForEngine(const PlacedOperand& placed, const Dims& batch_shape, int element_bytes,
                        int tile, int panel) {
  const MatmulOperand& operand = placed.operand;
  const int64_t least_stride = 16 / element_bytes;  // Stands in along an axis of size 1.
  int64_t step = 0;
  int64_t lowest = 0;
  int64_t highest = 0;
  for (size_t axis = 0; axis < batch_shape.size(); ++axis) {
    const int64_t reach = (batch_shape[axis] - 1) * operand.batch_strides[axis];
    if (reach != 0) step = std::gcd(step, operand.batch_strides[axis]);
    (reach < 0 ? lowest : highest) += reach;
  }
  step = std::max(step, least_stride);

  MatmulOperand matrices = operand;
  matrices.offset = -lowest / step;
  for (int64_t& stride : matrices.batch_strides) {
    stride /= step;
  }
  const int64_t step_depth = kStepBytes / element_bytes;
  const int64_t count = (highest - lowest) / step + 1;
  TensorView view = {.offset = operand.offset + lowest};
  if (placed.outer_major()) {
    view.sizes = {operand.outer, operand.depth, count};
    view.strides = {operand.depth > 1 ? operand.depth_stride : least_stride, step};
    view.box = {panel, step_depth};
  } else {
    view.sizes = {operand.depth, operand.outer, count};
    view.strides = {operand.outer > 1 ? operand.outer_stride : least_stride, step};
    // Rows past the operand's last need no zeros, as they reach only outputs that nobody writes.
    view.box = {step_depth, std::min<int64_t>(tile, operand.outer)};
  }
  return {view, matrices};
}

absl::StatusOr<UnitFormat> WgmmaFormat(const MatmulProblem& problem, const v1::DeviceInfo& device) {
  if (device.compute_capability() != 90) return Unavailable("wgmma needs a Hopper GPU");
  if (problem.dtype() == kF64) return Unavailable("wgmma does not take f64");
  return UnitFormatOf(problem);
}

PackedForm WgmmaForm(UnitFormat format) {
  if (format == UnitFormat::kSplit) return PackedForm::kPieces;
  return format == UnitFormat::kTf32 ? PackedForm::kDepthMajor : PackedForm::kEitherMajor;
}

UnitSchedule WgmmaSchedule(const MatmulProblem& problem, UnitFormat format,
                           const Settings& settings, const v1::DeviceInfo& device) {
  return UnitSchedule::For(problem, format, device, settings.at("tile_m"), settings.at("tile_n"),
                           kStepSlices, settings.at("split_k"));
}

// A step takes as long as the slowest of the matrix units, their reads of local memory, the loads
// from L2, and the producer's turn.
UnitSpeeds WgmmaSpeeds(const MatmulProblem& problem, UnitFormat format, const WgmmaGroup& group,
                       const UnitSchedule& schedule) {
  constexpr double kLoadBytesPerCycle = 44;
  constexpr double kStoreBytesPerCycle = 48;
  constexpr double kProducerCycles = 150;
  constexpr double kSustainedShare = 0.88;
  const MatmulShape& shape = problem.shape();
  const int products = format == UnitFormat::kSplit ? 6 : kStepSlices;
  const double slab_cycles = std::max(group.tile_n / 2.0, 16 + group.tile_n / 4.0);
  const double multiply = products * group.consumers() * group.slabs() * slab_cycles;

  const auto rows = static_cast<double>(std::min<int64_t>(group.tile_m, shape.m()));
  const auto columns = static_cast<double>(std::min<int64_t>(group.tile_n, shape.n()));
  // The engine moves a short row no faster than a full one.
  const bool short_rows = !shape.b.depth_major() && WgmmaForm(format) == PackedForm::kEitherMajor;
  const double slowdown = short_rows ? 64.0 / group.box_columns(2) : 1;
  const double load = (rows + columns * slowdown) * kStepBytes / kLoadBytesPerCycle;

  const double step = std::max({multiply / kSustainedShare, load, kProducerCycles}) + 0.1 * load;
  const double store = rows * columns * group.out_bytes / kStoreBytesPerCycle;
  const int half_rate_formats = format == UnitFormat::kTf32 ? 2 : 1;
  return {.operations_per_cycle = 4096.0 / (format == UnitFormat::kSplit ? 6 : half_rate_formats),
          .task_cycles = static_cast<double>(schedule.steps_per_task) * step + store + 500};
}

class WgmmaMatmul final : public RoutineFor<MatmulProblem> {
 public:
  WgmmaMatmul()
      : RoutineFor(
            "matmul_wgmma", UnitSources(kMatmulWgmmaCl),
            {{"tile_m", {64, 128, 192, 256}},
             {"tile_n", {16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 256}},
             {"stages", {3, 4, 6, kMostStages}},
             {"band", {1, 2, 4, 8, 16, 32}},
             {"split_k", {0, 1, 2}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    const absl::StatusOr<UnitFormat> format = WgmmaFormat(problem, device);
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
          const UnitSchedule schedule = WgmmaSchedule(problem, *format, settings, device);
          if (!group.ok() || (split_k > 0 && schedule.splits == 1)) continue;
          guesses.push_back(
              {settings, ExpectedEfficiency(problem, device, WgmmaForm(*format), schedule,
                                            WgmmaSpeeds(problem, *format, *group, schedule))});
        }
      }
    }
    return BestGuesses(std::move(guesses));
  }

  absl::Status PlanFor(const MatmulProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    RT_ASSIGN_OR_RETURN(const UnitFormat format, WgmmaFormat(problem, plan.device()));
    RT_ASSIGN_OR_RETURN(const WgmmaGroup group,
                        FitWgmmaGroup(problem, format, settings, plan.device()));
    const MatmulShape& shape = problem.shape();
    const UnitSchedule schedule = WgmmaSchedule(problem, format, settings, plan.device());
    const PlacedOperand a = PackIfNeeded(problem, 0, WgmmaForm(format), plan);
    const PlacedOperand b = PackIfNeeded(problem, 1, WgmmaForm(format), plan);

    const int in_bytes = SizeOf(LoadedDType(format));
    const int b_panel = group.box_columns(in_bytes);
    const int chunk_columns = group.box_columns(group.out_bytes);
    const EngineOperand left = ForEngine(a, shape.batch_shape, in_bytes, group.tile_m, kSlabRows);
    const EngineOperand right = ForEngine(b, shape.batch_shape, in_bytes, group.tile_n, b_panel);
    const TensorView results = {.sizes = {shape.n(), shape.m(), schedule.splits * shape.batch()},
                                .strides = {shape.n(), shape.m() * shape.n()},
                                .box = {chunk_columns, kChunkRows}};
    for (const TensorView& view : {left.view, right.view, results}) {
      RT_RETURN_IF_ERROR(view.CheckEngineLimits());
    }

    const Settings macros = {{"tile_m", group.tile_m},
                             {"tile_n", group.tile_n},
                             {"slices", kStepSlices},
                             {"consumers", group.consumers()},
                             {"slabs", group.slabs()},
                             {"stages", group.stages},
                             {"b_panel", b_panel},
                             {"out_bytes", group.out_bytes},
                             {"chunk_columns", chunk_columns},
                             {"chunk_buffers", group.chunk_buffers},
                             {"hold_tile", group.holds_tile},
                             {"producer_registers", group.producer_registers()},
                             {"consumer_registers", group.consumer_registers()},
                             {"aligned_output", shape.n() * group.out_bytes % 16 == 0}};
    const int program = plan.AddProgram(
        kMatmulWgmmaCl, UnitDefines(problem, format, macros, a, b, schedule.writes_partials),
        "sm_90a");

    // More groups than it takes to finish in the same number of waves would only compete.
    const int64_t waves = CeilDiv(schedule.tasks(), plan.device().identity().compute_units());
    const int64_t groups = CeilDiv(schedule.tasks(), waves);
    const Arg maps = plan.AddScratch(kU8, groups * kMapsBytes);
    LaunchTasks(problem, schedule, plan, [&](const Arg& c) -> Kernel {
      return {
          .program = program,
          .name = "matmul_wgmma",
          .groups = groups,
          .group_size = group.size(),
          .local_memory_bytes = group.local_bytes(),
          .args = {a.data, OperandArg(left.matrices, shape.batch_shape), left.view.ToArg(), b.data,
                   OperandArg(right.matrices, shape.batch_shape), right.view.ToArg(), c,
                   results.ToArg(), schedule.ToArg(settings.at("band")), maps, Arg::ErrorWord()}};
    });
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeWgmmaMatmul() { return std::make_shared<WgmmaMatmul>(); }

}  // namespace rooftune
