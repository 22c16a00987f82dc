#include "kernels/fusion/routines.h"

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/fusion/lanes.cl.h"
#include "kernels/fusion/problem.h"
#include "kernels/fusion/registers.cl.h"
#include "kernels/fusion/teams.cl.h"
#include "kernels/loop/program.h"
#include "kernels/loop/stream.cl.h"
#include "kernels/loop/stream.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {
namespace {

// What the routines below share: they serve only loops with folds, on a CPU or on other devices.
class FoldRoutine : public RoutineFor<FusionProblem> {
 protected:
  FoldRoutine(std::string name, std::string_view source, bool for_cpu,
              std::vector<Parameter> parameters)
      : RoutineFor(std::move(name), {source}, std::move(parameters)), for_cpu_(for_cpu) {}

 private:
  std::vector<Guess> InferFor(const FusionProblem& problem,
                              const v1::DeviceInfo& device) const final {
    if (!problem.loop().has_folds() || (device.kind() == v1::DEVICE_KIND_CPU) != for_cpu_)
      return {};
    return Guesses(LoopGeometry::Of(problem.loop()), device);
  }

  absl::Status PlanFor(const FusionProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const final {
    if (!problem.loop().has_folds()) return Unavailable("the problem has no fold");
    return PlanLoop(problem.loop(), settings, plan);
  }

  virtual std::vector<Guess> Guesses(const LoopGeometry& geometry,
                                     const v1::DeviceInfo& device) const = 0;
  virtual absl::Status PlanLoop(const Loop& loop, const Settings& settings,
                                PlanBuilder& plan) const = 0;

  bool for_cpu_;
};

int WholeChunkWidth(const LoopGeometry& geometry) {
  return geometry.HasWholePackets() ? geometry.PacketWidth() : 1;
}

// teams.cl visits the ragged ends of a row one element at a time, if the row is one run.
int TeamsChunkWidth(const LoopGeometry& geometry) {
  return geometry.runs == 1 && geometry.columns > 1 ? geometry.PeeledPacketWidth()
                                                    : WholeChunkWidth(geometry);
}

LoopOptions ChunkOptions(int width, Reuse reuse, const v1::DeviceInfo& device) {
  if (width == 1) return {.reuse = reuse};
  const bool divides_exactly =
      device.compute_capability() > 0 || device.kind() == v1::DEVICE_KIND_CPU;
  return {.reuse = reuse,
          .simd = LoopOptions::Simd::kAlongRows,
          .width = width,
          .prepares_divisors = divides_exactly};
}

class RegistersFusion final : public FoldRoutine {
 public:
  RegistersFusion()
      : FoldRoutine(
            "fusion_registers", kFusionRegistersCl, /*for_cpu=*/false,
            {{"group_size", {64, 128, 256, 512, 1024}}, {"chunks", {1, 2, 3, 4, 6, 8, 16}}}) {}

 private:
  // One guess serves all lengths that it can, so that a growing length is not compiled again.
  std::vector<Guess> Guesses(const LoopGeometry& geometry,
                             const v1::DeviceInfo& device) const override {
    if (geometry.interleaved || geometry.runs > 1) return {};
    const int group_size = device.max_group_size() >= 256 ? 256 : 64;
    const int chunks = geometry.HasWholePackets() ? 4 : 16;
    return {{.settings = {{"group_size", group_size}, {"chunks", chunks}}, .efficiency = 0.9},
            {.settings = {{"group_size", 1024}, {"chunks", chunks}}, .efficiency = 0.7}};
  }

  absl::Status PlanLoop(const Loop& loop, const Settings& settings,
                        PlanBuilder& plan) const override {
    const LoopGeometry geometry = LoopGeometry::Of(loop);
    if (geometry.runs > 1) return Unavailable("the folded axes do not merge into one");
    const int width = plan.uses_alignment() ? WholeChunkWidth(geometry) : 1;
    const LoopOptions options = ChunkOptions(width, Reuse::kCostlyValuesAndInputs, plan.device());
    const int group_size = settings.at("group_size");
    const int64_t member_columns = int64_t{settings.at("chunks")} * options.width;
    if (geometry.columns > group_size * member_columns) {
      return Unavailable(absl::StrFormat("a row has %d elements, and a group holds %d",
                                         geometry.columns, group_size * member_columns));
    }
    // A short row still gets enough members to read whole sectors, and few rows get more.
    const int64_t row_chunks = geometry.columns / options.width;
    const int64_t idle_items = int64_t{256} * plan.device().identity().compute_units();
    const int64_t least_team =
        std::min(row_chunks, std::max<int64_t>(idle_items / geometry.rows, 4));
    const int64_t team =
        Anchor(std::max(CeilDiv(geometry.columns, member_columns), least_team), group_size);

    const LoopProgram program(loop, geometry, options);
    const auto kernel_for = [&](int64_t /*splits*/) {
      return Kernel{.name = "fusion_registers",
                    .groups = CeilDiv(geometry.rows * team, group_size),
                    .group_size = group_size,
                    .local_memory_bytes = group_size * program.totals_bytes(),
                    .args = {team}};
    };
    return program.Launch(kFusionRegistersCl, Defines(settings), 1, kernel_for, plan);
  }
};

class TeamsFusion final : public FoldRoutine {
 public:
  TeamsFusion()
      : FoldRoutine("fusion_teams", kFusionTeamsCl, /*for_cpu=*/false,
                    {{"group_size", {64, 128, 256, 512, 1024}},
                     {"chunks", {2, 4, 8}},
                     // The fewest blocks that a work-item gets in a row that is split.
                     {"split_blocks", {1, 4, 16}},
                     // The most local memory that a group keeps its rows in.
                     {"cache_kib", {0, 16, 32, 96, 160, 208}},
                     // How much of the row that its multiprocessor takes next a group prefetches.
                     {"prefetch_kib", {0, 64, 128, 256}}}) {}

 private:
  std::vector<Guess> Guesses(const LoopGeometry& geometry,
                             const v1::DeviceInfo& device) const override {
    const int chunks = TeamsChunkWidth(geometry) > 1 ? 2 : 8;
    std::vector<Guess> guesses;
    // Large groups keep few rows in flight, which then stay in the cache between passes.
    for (const int group_size : {1024, 512, 256, 64}) {
      if (group_size > device.max_group_size()) continue;
      // With shorter rows, several smaller groups on a multiprocessor hide each other's waits.
      if (group_size == 1024 && geometry.length() < 65536) continue;
      guesses.push_back(
          {.settings = {{"group_size", group_size},
                        {"chunks", chunks},
                        {"split_blocks", 4},
                        {"prefetch_kib", 0},
                        {"cache_kib", group_size == 1024 && !geometry.interleaved ? 208 : 0}},
           .efficiency = 0.6 - 0.1 * static_cast<double>(guesses.size())});
    }
    return guesses;
  }

  std::optional<Settings> SpareFor(const FusionProblem& problem,
                                   const v1::DeviceInfo& /*device*/) const override {
    if (!problem.loop().has_folds()) return std::nullopt;
    return Settings{{"group_size", 64},
                    {"chunks", 2},
                    {"split_blocks", 4},
                    {"prefetch_kib", 0},
                    {"cache_kib", 0}};
  }

  absl::Status PlanLoop(const Loop& loop, const Settings& settings,
                        PlanBuilder& plan) const override {
    constexpr int64_t kItemsPerUnit = 1024;
    const LoopGeometry geometry = LoopGeometry::Of(loop);
    const int width = plan.uses_alignment() ? TeamsChunkWidth(geometry) : 1;
    const LoopOptions options = ChunkOptions(width, Reuse::kNothing, plan.device());
    const int group_size = settings.at("group_size");
    const int chunks = settings.at("chunks");
    const int64_t blocks_per_run = CeilDiv(geometry.columns, int64_t{options.width} * chunks);
    const int64_t blocks = geometry.runs * blocks_per_run;
    const int64_t items = kItemsPerUnit * plan.device().identity().compute_units();

    // Interleaved rows lie side by side in a group, and get only the members that fill the device.
    const int64_t side_by_side = geometry.interleaved ? Anchor(geometry.sheet, group_size) : 1;
    const int64_t members =
        geometry.interleaved ? std::min(blocks, CeilDiv(items, geometry.rows)) : blocks;
    const int64_t team = Anchor(members, group_size / std::min<int64_t>(side_by_side, 64));
    const int64_t spacing = std::min(side_by_side, group_size / team);
    const int64_t groups_per_split = CeilDiv(geometry.rows * team, group_size);
    const int64_t splits =
        std::max<int64_t>(std::min(items / (groups_per_split * group_size),
                                   blocks / (team * settings.at("split_blocks"))),
                          1);

    const LoopProgram program(loop, geometry, options);
    const int64_t exchange_bytes = group_size * program.totals_bytes();
    const int64_t chunk_bytes = group_size * program.reread_bytes();
    const int64_t cache_bytes = std::min(int64_t{1024} * settings.at("cache_kib"),
                                         plan.device().local_memory_bytes() - exchange_bytes);
    const int64_t cached_chunks =
        chunk_bytes > 0 && cache_bytes > 0 ? cache_bytes / chunk_bytes : 0;
    const int64_t prefetched_chunks =
        chunk_bytes > 0 && plan.device().compute_capability() > 0
            ? int64_t{1024} * settings.at("prefetch_kib") / chunk_bytes
            : 0;
    const int64_t rows_in_flight = items / team;
    const auto kernel_for = [&](int64_t launched_splits) {
      return Kernel{.name = "fusion_teams",
                    .groups = groups_per_split * launched_splits,
                    .group_size = group_size,
                    .local_memory_bytes = exchange_bytes + cached_chunks * chunk_bytes,
                    .args = {team, spacing, groups_per_split, blocks_per_run, rows_in_flight}};
    };
    return program.Launch(kFusionTeamsCl,
                          Defines()
                              .Set("GROUP_SIZE", group_size)
                              .Set("CHUNKS", chunks)
                              .Set("CACHED_CHUNKS", cached_chunks)
                              .Set("PREFETCHED_CHUNKS", prefetched_chunks),
                          splits, kernel_for, plan);
  }
};

class StreamFusion final : public FoldRoutine {
 public:
  StreamFusion()
      : FoldRoutine("fusion_stream", kLoopStreamCl, /*for_cpu=*/true,
                    {{"strip", {32, 64, 128, 256}}, {"tasks_per_unit", {1, 4, 16}}}) {}

 private:
  std::vector<Guess> Guesses(const LoopGeometry& geometry,
                             const v1::DeviceInfo& /*device*/) const override {
    return {{.settings = {{"strip", 128}, {"tasks_per_unit", 4}},
             .efficiency = geometry.interleaved ? 0.2 : 0.8}};
  }

  absl::Status PlanLoop(const Loop& loop, const Settings& settings,
                        PlanBuilder& plan) const override {
    return PlanStream(loop, settings.at("strip"), settings.at("tasks_per_unit"), plan);
  }
};

class LanesFusion final : public FoldRoutine {
 public:
  LanesFusion()
      : FoldRoutine("fusion_lanes", kFusionLanesCl, /*for_cpu=*/true,
                    {{"strip", {64, 256, 1024}}, {"tasks_per_unit", {1, 4, 16}}}) {}

 private:
  std::vector<Guess> Guesses(const LoopGeometry& geometry,
                             const v1::DeviceInfo& /*device*/) const override {
    const bool many_short_rows = geometry.length() <= 16 && geometry.sheet >= 4096;
    if (!geometry.interleaved && !many_short_rows) return {};
    return {{.settings = {{"strip", geometry.interleaved ? 1024 : 256}, {"tasks_per_unit", 4}},
             .efficiency = 0.85}};
  }

  absl::Status PlanLoop(const Loop& loop, const Settings& settings,
                        PlanBuilder& plan) const override {
    constexpr int64_t kLeastSplitLength = 64;
    const int strip = settings.at("strip");
    if (plan.device().kind() == v1::DEVICE_KIND_GPU && strip > 64) {
      return Unavailable("a GPU has too little private memory for this strip");
    }
    const LoopGeometry geometry = LoopGeometry::Of(loop);
    const int64_t length = geometry.length();
    const int64_t strips = geometry.rows / geometry.sheet * CeilDiv(geometry.sheet, strip);
    const int64_t groups =
        StreamGroups(geometry.rows * length, settings.at("tasks_per_unit"), plan.device());
    const int64_t split_length =
        std::max(CeilDiv(length, CeilDiv(groups, strips)), kLeastSplitLength);
    const int64_t splits = CeilDiv(length, split_length);
    const int64_t tasks_per_group = std::max<int64_t>(strips * splits / groups, 1);

    const auto kernel_for = [&](int64_t launched_splits) {
      const int64_t tasks = strips * launched_splits;
      return Kernel{.name = "fusion_lanes",
                    .groups = CeilDiv(tasks, tasks_per_group),
                    .args = {tasks, tasks_per_group, split_length, geometry.sheet}};
    };
    return LoopProgram(loop, geometry, {.simd = LoopOptions::Simd::kAcrossRows})
        .Launch(kFusionLanesCl, Defines().Set("STRIP", strip), splits, kernel_for, plan);
  }
};

}  // namespace

std::vector<RoutinePtr> FusionRoutines() {
  return {std::make_shared<RegistersFusion>(), std::make_shared<TeamsFusion>(),
          std::make_shared<StreamFusion>(), std::make_shared<LanesFusion>()};
}

}  // namespace rooftune
