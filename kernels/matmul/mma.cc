#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/core/failure.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/early_start.h"
#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/mma.cl.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/tensor_cores.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

struct MmaGroup {
  MmaGroup(TensorCoreFormat format, const Settings& settings)
      : format(format),
        warp_m(settings.at("warp_m")),
        warp_n(settings.at("warp_n")),
        tile_m(warp_m * settings.at("warps_m")),
        tile_n(warp_n * settings.at("warps_n")),
        teams(settings.at("warps_k")),
        warps(settings.at("warps_m") * settings.at("warps_n") * teams),
        slices(settings.at("slices")),
        stages(settings.at("stages")) {}

  int step_slices() const { return teams * slices; }
  int stage_bytes() const { return (tile_m + tile_n) * step_slices() * kSliceBytes; }

  GroupNeeds needs() const {
    constexpr int kOtherRegisters = 40;
    const int words = format == TensorCoreFormat::kF64 || SumsByStep(format) ? 2 : 1;
    const int sums = warp_m * warp_n / 32 * words;
    // Hopper has no mma.sync for 8-bit floats, so its assembler also keeps them as f16.
    const int blocks = (warp_m + warp_n) / 2 * (IsFloat8(LoadedDType(format)) ? 2 : 1);
    const int team_sums_bytes =
        (teams - 1) * tile_m * tile_n * (format == TensorCoreFormat::kF64 ? 8 : 4);
    return {.size = 32 * warps,
            .registers = sums + blocks + kOtherRegisters,
            .local_bytes = std::max(stages * stage_bytes(), team_sums_bytes)};
  }

  absl::Status CheckFits(const v1::DeviceInfo& device) const {
    if (format == TensorCoreFormat::kSplit && slices != kSplitSlices) {
      return Unavailable("the split format needs steps of 4 slices");
    }
    if (SumsByStep(format) && slices > kSplitSlices) {
      return Unavailable("8-bit floats need steps of at most 4 slices, to bound the error");
    }
    return needs().CheckFits(device);
  }

  TensorCoreSchedule Schedule(const MatmulProblem& problem, const v1::DeviceInfo& device,
                              int split_k) const {
    return TensorCoreSchedule::For(problem, format, device, tile_m, tile_n, step_slices(), split_k);
  }

  TensorCoreFormat format;
  int warp_m;
  int warp_n;
  int tile_m;
  int tile_n;
  int teams;
  int warps;
  int slices;
  int stages;
};

absl::StatusOr<TensorCoreFormat> MmaFormat(const MatmulProblem& problem,
                                           const v1::DeviceInfo& device) {
  if (device.compute_capability() < 80) return Unavailable("mma needs an Ampere GPU or later");
  if (device.compute_capability() < 89 && IsFloat8(problem.dtype())) {
    return Unavailable("mma of 8-bit floats needs an Ada GPU or later");
  }
  return TensorCoreFormatOf(problem);
}

PackedForm MmaForm(TensorCoreFormat format) { return PackedFormOf(format, /*wgmma=*/false); }

// A step takes as long as the slowest of the tensor cores, the reads of local memory and the loads
// from L2, and then the warps meet at a barrier. Other groups on the compute unit fill such gaps.
double MmaTaskCycles(const MmaGroup& group, const TensorCoreSchedule& schedule,
                     const MachineModel& machine) {
  constexpr double kLocalBytesPerCycle = 128;
  constexpr double kLoadBytesPerCycle = 40;
  constexpr double kBarrierCycles = 200;
  constexpr double kStartCycles = 1500;
  // The time of a 16 x 16 block by one slice, on one of a compute unit's four tensor cores.
  // Consumer models are slower than the data-centre ones, which their measured peak shows.
  const double block_products = 256.0 * kSliceBytes / SizeOf(LoadedDType(group.format));
  const double block_cycles = std::max(group.format == TensorCoreFormat::kF64 ? 32.0 : 16.0,
                                       4 * block_products / machine.tensor_products_per_cycle);
  const int products = StepProducts(group.format, group.slices);
  const double blocks = group.warp_m * group.warp_n / 256.0;
  const double multiply = products * std::max(group.warps / 4.0, 1.0) * blocks * block_cycles;
  const double read =
      products * group.warps * (group.warp_m + group.warp_n) * kSliceBytes / kLocalBytesPerCycle;
  const double load = group.stage_bytes() / kLoadBytesPerCycle;

  const int64_t waves = CeilDiv(schedule.tasks(), machine.units);
  const auto together = static_cast<double>(std::min(waves, group.needs().ResidentGroups()));
  const double step = std::max({multiply, read, load}) + load / 8 + kBarrierCycles / together;
  const double store = group.tile_m * group.tile_n / 8.0;
  return kStartCycles / together + static_cast<double>(schedule.steps_per_task) * step + store;
}

// Adds the best slices and stages that fit the device, if any do. A narrow tile of a deep product
// gets a deep ring, to keep enough loads in flight.
bool ChooseMmaRing(const MatmulProblem& problem, TensorCoreFormat format,
                   const v1::DeviceInfo& device, Settings& settings) {
  using Rings = std::vector<std::pair<int, int>>;
  const bool teams = settings.at("warps_k") > 1;
  for (const auto& [slices, stages] : teams
                                          ? Rings{{4, 6}, {2, 6}, {4, 3}}
                                          : Rings{{8, 6}, {4, 4}, {4, 3}, {2, 3}, {4, 2}, {2, 2}}) {
    settings["slices"] = slices;
    settings["stages"] = stages;
    const MmaGroup group(format, settings);
    const bool streams = (teams || std::min(group.tile_m, group.tile_n) == 16) &&
                         group.Schedule(problem, device, /*split_k=*/0).steps > stages;
    if ((stages <= 3 || streams) && group.CheckFits(device).ok()) return true;
  }
  return false;
}

class MmaMatmul final : public MatmulRoutine {
 public:
  MmaMatmul()
      : MatmulRoutine("matmul_mma", TensorCoreSources(kMatmulMmaCl),
                      {{"warp_m", {16, 32, 64}},
                       {"warp_n", {16, 32, 64}},
                       {"warps_m", {1, 2, 4}},
                       {"warps_n", {1, 2, 4}},
                       {"warps_k", {1, 2, 4, 8}},
                       {"slices", {2, 4, 8}},
                       {"stages", {2, 3, 4, 6}},
                       {"band", {1, 4, 8, 16}},
                       {"split_k", {0, 1, 2, 4}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    struct Tiling {
      int warp_m, warp_n, warps_m, warps_n, warps_k = 1;
    };
    constexpr Tiling kTilings[] = {
        {64, 64, 2, 4}, {64, 64, 2, 2},    {64, 32, 2, 4},    {64, 32, 2, 2},    {32, 32, 2, 2},
        {32, 16, 1, 4}, {16, 32, 4, 1},    {16, 16, 1, 4},    {16, 16, 1, 2},    {16, 16, 4, 1},
        {16, 16, 2, 2}, {16, 16, 1, 1, 4}, {16, 16, 1, 2, 2}, {16, 16, 2, 1, 2}, {32, 32, 2, 1, 4}};
    const absl::StatusOr<TensorCoreFormat> format = MmaFormat(problem, device);
    if (!format.ok()) return {};
    // Only the data-centre models have f64 tensor cores that are worth using.
    if (*format == TensorCoreFormat::kF64 && device.compute_capability() != 80 &&
        device.compute_capability() != 90 && device.compute_capability() != 100) {
      return {};
    }
    const MachineModel machine = MachineModel::Measured(problem, device);
    std::vector<Guess> guesses;
    for (const Tiling& tiling : kTilings) {
      for (const int split_k : {0, 2}) {
        Settings settings = {{"warp_m", tiling.warp_m},   {"warp_n", tiling.warp_n},
                             {"warps_m", tiling.warps_m}, {"warps_n", tiling.warps_n},
                             {"warps_k", tiling.warps_k}, {"band", 8},
                             {"split_k", split_k}};
        if (!ChooseMmaRing(problem, *format, device, settings)) continue;
        const MmaGroup group(*format, settings);
        const TensorCoreSchedule schedule = group.Schedule(problem, device, split_k);
        if (split_k > 0 && schedule.splits == 1) continue;
        guesses.push_back({settings, ExpectedEfficiency(problem, device, MmaForm(*format), schedule,
                                                        MmaTaskCycles(group, schedule, machine))});
      }
    }
    return BestGuesses(std::move(guesses));
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    RT_ASSIGN_OR_RETURN(const TensorCoreFormat format, MmaFormat(problem, plan.device()));
    const MmaGroup group(format, settings);
    RT_RETURN_IF_ERROR(group.CheckFits(plan.device()));
    const TensorCoreSchedule schedule =
        group.Schedule(problem, plan.device(), settings.at("split_k"));
    const PlacedOperand a = PackIfNeeded(problem, 0, MmaForm(format), plan);
    const PlacedOperand b = PackIfNeeded(problem, 1, MmaForm(format), plan);

    Settings macros = settings;
    macros.erase("band");
    macros.erase("split_k");
    macros.insert({{"tile_m", group.tile_m},
                   {"tile_n", group.tile_n},
                   {"step_slices", group.step_slices()},
                   {"local_bytes", static_cast<int>(group.needs().local_bytes)}});
    const int program =
        AddMatmulProgram(problem, kMatmulMmaCl,
                         TensorCoreDefines(problem, format, macros, a, b, schedule.writes_partials),
                         schedule.writes_partials ? kWritesPartials : 2, plan);
    const Dims& batch_shape = problem.shape().batch_shape;
    const Arg prefetch =
        PrefetchArg(b.operand, SizeOf(LoadedDType(format)), schedule.tasks(), plan.device());
    LaunchTasks(problem, schedule, plan, [&](const Arg& c) -> Kernel {
      return {.program = program,
              .name = "matmul_mma",
              .groups = schedule.tasks(),
              .group_size = group.needs().size,
              .local_memory_bytes = group.needs().local_bytes,
              .args = {a.data, OperandArg(a.operand, batch_shape), b.data,
                       OperandArg(b.operand, batch_shape), c, schedule.ToArg(settings.at("band")),
                       prefetch}};
    });
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeMmaMatmul() { return std::make_shared<MmaMatmul>(); }

}  // namespace rooftune
