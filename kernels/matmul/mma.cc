#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/mma.cl.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/units.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

struct MmaGroup {
  explicit MmaGroup(const Settings& settings)
      : warp_m(settings.at("warp_m")),
        warp_n(settings.at("warp_n")),
        tile_m(warp_m * settings.at("warps_m")),
        tile_n(warp_n * settings.at("warps_n")),
        size(32 * settings.at("warps_m") * settings.at("warps_n")),
        slices(settings.at("slices")) {}

  int stage_bytes() const { return (tile_m + tile_n) * slices * kSliceBytes; }

  absl::Status Check(UnitFormat format) const {
    constexpr int kOtherRegisters = 40;
    if (format == UnitFormat::kSplit && slices != 4) {
      return Unavailable("the split format needs steps of 4 slices");
    }
    const int words = format == UnitFormat::kF64 || format == UnitFormat::kSplit ? 2 : 1;
    const int blocks = (warp_m + warp_n) / 2;
    const int needed = warp_m * warp_n / 32 * words + blocks + kOtherRegisters;
    const int limit = std::min(65536 / size, 255);
    if (needed > limit) {
      return Unavailable(absl::StrFormat("a warp's %dx%d tile needs %d registers, and has %d",
                                         warp_m, warp_n, needed, limit));
    }
    return absl::OkStatus();
  }

  UnitSchedule Schedule(const MatmulProblem& problem, UnitFormat format,
                        const v1::DeviceInfo& device, int split_k) const {
    return UnitSchedule::For(problem, format, device, tile_m, tile_n, slices, split_k);
  }

  int warp_m;
  int warp_n;
  int tile_m;
  int tile_n;
  int size;
  int slices;
};

absl::StatusOr<UnitFormat> MmaFormat(const MatmulProblem& problem, const v1::DeviceInfo& device) {
  if (device.compute_capability() < 80) return Unavailable("mma needs an Ampere GPU or later");
  return UnitFormatOf(problem);
}

PackedForm MmaForm(UnitFormat format) {
  return format == UnitFormat::kSplit ? PackedForm::kPieces : PackedForm::kEitherMajor;
}

// A step takes as long as the slowest of the matrix units, the reads of local memory and the loads
// from L2, and then the warps meet at a barrier.
UnitSpeeds MmaSpeeds(UnitFormat format, const MmaGroup& group, const UnitSchedule& schedule,
                     const v1::DeviceInfo& device) {
  constexpr double kLocalBytesPerCycle = 128;
  constexpr double kLoadBytesPerCycle = 36;
  constexpr double kBarrierCycles = 160;
  const bool hopper = device.compute_capability() == 90;
  const int bytes = SizeOf(LoadedDType(format));
  const double peak = (hopper ? 2 : 1) * (format == UnitFormat::kF64 ? 128.0 : 4096.0 / bytes);
  // Only wgmma reaches Hopper's peak in the narrower formats.
  const double reached = peak * (hopper && format != UnitFormat::kF64 ? 0.6 : 0.95);

  const int products = format == UnitFormat::kSplit ? 6 : group.slices;
  const int warps = group.size / 32;
  const double operations = 2.0 * group.warp_m * group.warp_n * kSliceBytes / bytes;
  const double multiply = products * std::max(warps, 4) * operations / reached;
  const double read =
      products * warps * (group.warp_m + group.warp_n) * kSliceBytes / kLocalBytesPerCycle;
  const double load = group.stage_bytes() / kLoadBytesPerCycle;
  const double step = std::max({multiply, read, load}) + 0.1 * load + kBarrierCycles;
  const double store = group.tile_m * group.tile_n / 8.0;
  return {.operations_per_cycle = format == UnitFormat::kSplit ? peak / products : peak,
          .task_cycles = static_cast<double>(schedule.steps_per_task) * step + store + 1500};
}

class MmaMatmul final : public RoutineFor<MatmulProblem> {
 public:
  MmaMatmul()
      : RoutineFor("matmul_mma", UnitSources(kMatmulMmaCl),
                   {{"warp_m", {16, 32, 64}},
                    {"warp_n", {16, 32, 64}},
                    {"warps_m", {1, 2, 4}},
                    {"warps_n", {1, 2, 4}},
                    {"slices", {2, 4, 8}},
                    {"stages", {2, 3, 4, 6}},
                    {"band", {1, 4, 8, 16}},
                    {"split_k", {0, 1, 2, 4}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    struct Tiling {
      int warp_m, warp_n, warps_m, warps_n;
    };
    constexpr Tiling kTilings[] = {{64, 64, 2, 4}, {64, 64, 2, 2}, {64, 32, 2, 4}, {64, 32, 2, 2},
                                   {32, 32, 2, 2}, {32, 16, 1, 4}, {16, 32, 4, 1}, {16, 16, 1, 4},
                                   {16, 16, 4, 1}, {16, 16, 2, 2}};
    const absl::StatusOr<UnitFormat> format = MmaFormat(problem, device);
    if (!format.ok()) return {};
    // The cards between these generations' first models have too few f64 units to bother.
    if (*format == UnitFormat::kF64 && device.compute_capability() != 80 &&
        device.compute_capability() != 90 && device.compute_capability() != 100) {
      return {};
    }
    std::vector<Guess> guesses;
    for (const Tiling& tiling : kTilings) {
      for (const int split_k : {0, 2}) {
        Settings settings = {{"warp_m", tiling.warp_m},
                             {"warp_n", tiling.warp_n},
                             {"warps_m", tiling.warps_m},
                             {"warps_n", tiling.warps_n},
                             {"band", 8},
                             {"split_k", split_k}};
        if (!ChooseRing(problem, device, settings)) continue;
        const MmaGroup group(settings);
        const UnitSchedule schedule = group.Schedule(problem, *format, device, split_k);
        if (split_k > 0 && schedule.splits == 1) continue;
        guesses.push_back(
            {settings, ExpectedEfficiency(problem, device, MmaForm(*format), schedule,
                                          MmaSpeeds(*format, group, schedule, device))});
      }
    }
    return BestGuesses(std::move(guesses));
  }

  // Sets the best slices and stages that fit the device, if any do.
  bool ChooseRing(const MatmulProblem& problem, const v1::DeviceInfo& device,
                  Settings& settings) const {
    for (const auto& [slices, stages] : {std::pair{4, 3}, {2, 4}, {2, 3}, {4, 2}, {2, 2}}) {
      settings["slices"] = slices;
      settings["stages"] = stages;
      PlanBuilder plan(device);
      if (PlanFor(problem, settings, plan).ok() && plan.Build(false).ok()) return true;
    }
    return false;
  }

  absl::Status PlanFor(const MatmulProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    RT_ASSIGN_OR_RETURN(const UnitFormat format, MmaFormat(problem, plan.device()));
    const MmaGroup group(settings);
    RT_RETURN_IF_ERROR(group.Check(format));
    const UnitSchedule schedule =
        group.Schedule(problem, format, plan.device(), settings.at("split_k"));
    const PlacedOperand a = PackIfNeeded(problem, 0, MmaForm(format), plan);
    const PlacedOperand b = PackIfNeeded(problem, 1, MmaForm(format), plan);

    const int bytes = SizeOf(LoadedDType(format));
    const int line_bytes = std::max(a.outer_major() ? group.tile_m * bytes : 0,
                                    b.outer_major() ? group.tile_n * bytes : 0);
    if (line_bytes > 16 * group.size) {
      return Unavailable(absl::StrFormat("%d work-items cannot copy a line of %d bytes at once",
                                         group.size, line_bytes));
    }

    Settings macros = settings;
    macros.erase("band");
    macros.erase("split_k");
    macros.insert({{"tile_m", group.tile_m}, {"tile_n", group.tile_n}});
    const int program = plan.AddProgram(
        kMatmulMmaCl, UnitDefines(problem, format, macros, a, b, schedule.writes_partials));
    const Dims& batch_shape = problem.shape().batch_shape;
    LaunchTasks(problem, schedule, plan, [&](const Arg& c) -> Kernel {
      return {.program = program,
              .name = "matmul_mma",
              .groups = schedule.tasks(),
              .group_size = group.size,
              .local_memory_bytes = int64_t{settings.at("stages")} * group.stage_bytes(),
              .args = {a.data, OperandArg(a.operand, batch_shape), b.data,
                       OperandArg(b.operand, batch_shape), c, schedule.ToArg(settings.at("band"))}};
    });
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeMmaMatmul() { return std::make_shared<MmaMatmul>(); }

}  // namespace rooftune
