#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/attention/routines.h"
#include "kernels/attention/tasks.h"
#include "kernels/attention/tiled.cl.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/tensor_cores.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// Mirrors the sizes in tiled.cl.
struct TiledAttentionGroup {
  TiledAttentionGroup(const AttentionGeometry& geometry, const Settings& settings)
      : down(settings.at("down")),
        across(settings.at("across")),
        item_rows(settings.at("item_rows")),
        item_keys(settings.at("item_keys")),
        tile_m(down * item_rows),
        tile_n(across * item_keys),
        chunk_depth(static_cast<int>(std::min<int64_t>(
            settings.at("chunk"), Anchor(std::max<int64_t>(geometry.head_size, 4))))),
        run(static_cast<int>(Anchor(CeilDiv(geometry.value_size, across), 4))),
        padded_value_size(static_cast<int>(RoundUp(geometry.value_size, int64_t{across} * run))) {
    // As many rows of v as fit where q and k were.
    while (chunk_keys < tile_n && 2 * chunk_keys * padded_value_size <= qk_floats()) {
      chunk_keys *= 2;
    }
  }

  int qk_floats() const { return (tile_m + tile_n) * (chunk_depth + 4); }

  GroupNeeds needs() const {
    constexpr int kRowBytes = 32;
    constexpr int kOtherRegisters = 48;
    const int floats =
        std::max(qk_floats(), chunk_keys * padded_value_size) + tile_m * (tile_n + 4 + across);
    return {.size = down * across,
            .registers = item_rows * (item_keys + padded_value_size / across + 6) + kOtherRegisters,
            .local_bytes = 4 * floats + tile_m * kRowBytes};
  }

  int down;
  int across;
  int item_rows;
  int item_keys;
  int tile_m;
  int tile_n;
  int chunk_depth;
  int run;
  int padded_value_size;
  int chunk_keys = 4;
};

// A step's multiply-adds, reads of local memory and staging share the compute unit. The wait for
// each chunk is hidden only by other groups.
double TiledAttentionTaskCycles(const AttentionGeometry& geometry, const TiledAttentionGroup& group,
                                const AttentionTasks& tasks, const v1::DeviceInfo& device) {
  constexpr double kChunkLatency = 800;
  const auto columns = static_cast<double>(geometry.head_size + group.padded_value_size);
  const double products = group.tile_m * group.tile_n * columns / 128;
  const double reads = products * (1.0 / group.item_rows + 1.0 / group.item_keys);
  const double staging = (group.tile_n + group.tile_m / 2.0) * columns / 16;
  const int64_t chunks =
      CeilDiv(geometry.head_size, group.chunk_depth) + group.tile_n / group.chunk_keys;
  const int64_t waves = CeilDiv(tasks.count, device.identity().compute_units());
  const auto together = static_cast<double>(std::min(waves, group.needs().ResidentGroups()));
  return tasks.mean_steps *
         (products + reads + staging + static_cast<double>(chunks) * kChunkLatency / together);
}

struct AttentionTiling {
  Settings With(int split_keys) const {
    return {{"down", down},           {"across", across}, {"item_rows", item_rows},
            {"item_keys", item_keys}, {"chunk", chunk},   {"split_keys", split_keys}};
  }

  int down, across, item_rows, item_keys, chunk;
};

// The last fits any device.
constexpr AttentionTiling kAttentionTilings[] = {
    {8, 16, 8, 4, 32}, {16, 16, 4, 4, 32}, {8, 16, 4, 4, 32}, {8, 16, 2, 4, 32},
    {4, 32, 2, 2, 64}, {4, 32, 1, 2, 64},  {4, 16, 2, 2, 16}};

class TiledAttention final : public RoutineFor<AttentionProblem> {
 public:
  TiledAttention()
      : RoutineFor("attention_tiled", {kAttentionTiledCl, AttentionMergeSource()},
                   {{"down", {2, 4, 8, 16}},
                    {"across", {8, 16, 32}},
                    {"item_rows", {1, 2, 4, 8}},
                    {"item_keys", {1, 2, 4, 8}},
                    {"chunk", {16, 32, 64}},
                    {"split_keys", {0, 2, 4, 8, 16}}}) {}

 private:
  std::vector<Guess> InferFor(const AttentionProblem& problem,
                              const v1::DeviceInfo& device) const override {
    std::vector<Guess> guesses;
    for (const AttentionTiling& tiling : kAttentionTilings) {
      for (const int split_keys : {0, 8}) {
        const Settings settings = tiling.With(split_keys);
        const TiledAttentionGroup group(problem.geometry(), settings);
        const AttentionTasks tasks =
            AttentionTasks::For(problem.geometry(), device, group.tile_m, group.tile_n, split_keys);
        if (!group.needs().CheckFits(device).ok() || (split_keys > 0 && tasks.splits == 1))
          continue;
        const double cycles = TiledAttentionTaskCycles(problem.geometry(), group, tasks, device);
        const double efficiency = AttentionEfficiency(problem, device, tasks, cycles);
        guesses.push_back({settings, IsCpu(device) ? efficiency / 100 : efficiency});
      }
    }
    return BestGuesses(std::move(guesses));
  }

  // The tensor cores' kernels read a mask in pairs only where its rows have an even length.
  std::optional<Settings> SpareFor(const AttentionProblem& problem,
                                   const v1::DeviceInfo& /*device*/) const override {
    if (problem.mask() == nullptr || !IsHalf(problem.dtype())) return std::nullopt;
    return std::rbegin(kAttentionTilings)->With(/*split_keys=*/0);
  }

  absl::Status PlanFor(const AttentionProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    const TiledAttentionGroup group(problem.geometry(), settings);
    RT_RETURN_IF_ERROR(group.needs().CheckFits(plan.device()));
    const AttentionTasks tasks = AttentionTasks::For(
        problem.geometry(), plan.device(), group.tile_m, group.tile_n, settings.at("split_keys"));
    const Defines defines = AttentionDefines(problem, {{"down", group.down},
                                                       {"across", group.across},
                                                       {"item_rows", group.item_rows},
                                                       {"item_keys", group.item_keys},
                                                       {"chunk_depth", group.chunk_depth},
                                                       {"chunk_keys", group.chunk_keys},
                                                       {"run", group.run},
                                                       {"aligned_rows", problem.HasAlignedRows()},
                                                       {"quad_bytes", 4 * SizeOf(problem.dtype())},
                                                       {"split_keys", tasks.writes_partials}});
    tasks.Launch(problem, AttentionOperands(problem),
                 {.program = plan.AddProgram(kAttentionTiledCl, defines),
                  .name = "attention_tiled",
                  .group_size = group.needs().size,
                  .local_memory_bytes = group.needs().local_bytes},
                 plan);
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeTiledAttention() { return std::make_shared<TiledAttention>(); }

}  // namespace rooftune
