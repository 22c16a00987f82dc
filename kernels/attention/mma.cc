#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/attention/mma.cl.h"
#include "kernels/attention/routines.h"
#include "kernels/attention/tasks.h"
#include "kernels/attention/tensor_cores.h"
#include "kernels/core/failure.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/tensor_cores.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// Mirrors the sizes in mma.cl.
struct MmaAttentionGroup {
  MmaAttentionGroup(const AttentionGeometry& geometry, const Settings& settings)
      : warp_m(settings.at("warp_m")),
        warps_m(settings.at("warps_m")),
        teams(settings.at("teams")),
        tile_n(settings.at("tile_n")),
        stages(settings.at("stages")),
        head_size(static_cast<int>(RoundUp(geometry.head_size, 16))),
        value_size(static_cast<int>(RoundUp(geometry.value_size, 16))),
        key_bytes(2 * static_cast<int>(Anchor(head_size))),
        value_bytes(2 * static_cast<int>(Anchor(value_size))) {}

  int tile_m() const { return warps_m * warp_m; }
  int step_keys() const { return teams * tile_n; }

  GroupNeeds needs() const {
    constexpr int kOtherRegisters = 24;
    const int block_registers = head_size / 4 + value_size / 2 + tile_n / 2 + 8;
    const int handed_over = (teams - 1) * warps_m * 32 * (value_size / 8 + 1) * 16;
    return {.size = 32 * warps_m * teams,
            .registers = warp_m / 16 * block_registers + kOtherRegisters,
            .local_bytes = std::max(stages * step_keys() * (key_bytes + value_bytes), handed_over)};
  }

  int warp_m;
  int warps_m;
  int teams;
  int tile_n;
  int stages;
  int head_size;  // This and the next are padded.
  int value_size;
  int key_bytes;
  int value_bytes;
};

absl::Status CheckMmaAttention(const AttentionProblem& problem, const v1::DeviceInfo& device) {
  if (device.compute_capability() < 80) return Unavailable("mma needs an Ampere GPU or later");
  return CheckTensorCoreAttention(problem);
}

// A step takes as long as the slowest of the arithmetic, the reads of local memory, the loads and
// their latency. Other groups on the compute unit fill a warp's gaps.
double MmaAttentionTaskCycles(const MmaAttentionGroup& group, const AttentionTasks& tasks,
                              const v1::DeviceInfo& device) {
  constexpr double kLoadBytesPerCycle = 40;
  constexpr double kLoadLatency = 1200;
  constexpr double kStartCycles = 2500;
  const int warps = group.warps_m * group.teams;
  const double columns = group.head_size + group.value_size;
  const double warp_cycles = group.warp_m * group.tile_n * (columns / 190 + 0.35);
  const double read = warps * group.tile_n * columns * 2 / 128;
  const double load = group.step_keys() * columns * 2 / kLoadBytesPerCycle;

  const int64_t waves = CeilDiv(tasks.count, device.identity().compute_units());
  const auto together = static_cast<double>(std::min(waves, group.needs().ResidentGroups()));
  const double alone = std::max(1.5 * warp_cycles + 200, kLoadLatency / (group.stages - 1));
  const double step = std::max({warp_cycles * warps / 4 + read / 2, load, alone / together});
  return (kStartCycles + 100 * group.teams) / together + tasks.mean_steps * step;
}

class MmaAttention final : public RoutineFor<AttentionProblem> {
 public:
  MmaAttention()
      : RoutineFor("attention_mma",
                   {kAttentionMmaCl, AttentionMergeSource(), AttentionPackSource()},
                   {{"warp_m", {16, 32}},
                    {"warps_m", {1, 2, 4, 8}},
                    {"teams", {1, 2, 4, 8}},
                    {"tile_n", {16, 32, 64, 128}},
                    {"stages", {2, 3, 4}},
                    {"split_keys", {0, 1, 2, 4}}}) {}

 private:
  std::vector<Guess> InferFor(const AttentionProblem& problem,
                              const v1::DeviceInfo& device) const override {
    struct Tiling {
      int warp_m, warps_m, teams, tile_n, stages;
    };
    constexpr Tiling kTilings[] = {{32, 4, 1, 64, 2}, {16, 8, 1, 64, 2}, {16, 4, 1, 64, 2},
                                   {16, 4, 1, 32, 2}, {16, 4, 1, 16, 2}, {16, 2, 2, 32, 3},
                                   {16, 1, 4, 32, 3}, {16, 1, 4, 16, 3}, {16, 1, 8, 32, 3},
                                   {16, 1, 2, 16, 2}};
    if (!CheckMmaAttention(problem, device).ok()) return {};
    std::vector<Guess> guesses;
    for (const Tiling& tiling : kTilings) {
      for (const int split_keys : {0, 1, 2}) {
        const Settings settings = {{"warp_m", tiling.warp_m}, {"warps_m", tiling.warps_m},
                                   {"teams", tiling.teams},   {"tile_n", tiling.tile_n},
                                   {"stages", tiling.stages}, {"split_keys", split_keys}};
        const MmaAttentionGroup group(problem.geometry(), settings);
        const AttentionTasks tasks = AttentionTasks::For(problem.geometry(), device, group.tile_m(),
                                                         group.step_keys(), split_keys);
        if (!group.needs().CheckFits(device).ok() || (split_keys > 0 && tasks.splits == 1))
          continue;
        const double cycles = MmaAttentionTaskCycles(group, tasks, device);
        guesses.push_back({settings, AttentionEfficiency(problem, device, tasks, cycles)});
      }
    }
    return BestGuesses(std::move(guesses));
  }

  absl::Status PlanFor(const AttentionProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    RT_RETURN_IF_ERROR(CheckMmaAttention(problem, plan.device()));
    const MmaAttentionGroup group(problem.geometry(), settings);
    const GroupNeeds needs = group.needs();
    RT_RETURN_IF_ERROR(needs.CheckFits(plan.device()));
    RT_ASSIGN_OR_RETURN(const AttentionOperands operands, PackUnalignedOperands(problem, plan));
    const AttentionTasks tasks =
        AttentionTasks::For(operands.geometry, plan.device(), group.tile_m(), group.step_keys(),
                            settings.at("split_keys"));

    Settings macros = settings;
    macros["split_keys"] = tasks.writes_partials ? 1 : 0;
    macros.insert({{"key_bytes", group.key_bytes},
                   {"value_bytes", group.value_bytes},
                   {"local_bytes", static_cast<int>(needs.local_bytes)}});
    tasks.Launch(
        problem, operands,
        {.program = plan.AddProgram(kAttentionMmaCl, FragmentDefines(problem, macros, plan)),
         .name = "attention_mma",
         .group_size = needs.size,
         .local_memory_bytes = needs.local_bytes},
        plan);
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeMmaAttention() { return std::make_shared<MmaAttention>(); }

}  // namespace rooftune
