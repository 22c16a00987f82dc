#include "kernels/matmul/packed.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/packed.cl.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/split_k.h"
#include "kernels/matmul/task_grid.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {
namespace {

// The sizes of packed.cl's tiles and blocks.
struct Blocking {
  Blocking(const Settings& settings, int lanes, int sum_bytes)
      : lanes(lanes),
        tile_rows(settings.at("tile_rows")),
        tile_vectors(settings.at("tile_vectors")),
        depth(settings.at("block_depth")) {
    const int fitting = settings.at("block_kib") * 1024 / (depth * sum_bytes);
    columns = std::max(fitting / panel_columns(), 1) * panel_columns();
  }

  int panel_columns() const { return tile_vectors * lanes; }

  int lanes;
  int tile_rows;
  int tile_vectors;
  int depth;
  int columns;
};

double TaskCycles(const TaskSize& task, const OrientedProduct& product, const Blocking& blocking,
                  const MachineModel& machine) {
  const auto rows = static_cast<double>(task.rows);
  const auto depth = static_cast<double>(std::min(task.depth, product.depth()));
  const int64_t real_columns = std::min(task.columns, product.columns().outer);
  const auto columns = static_cast<double>(RoundUp(real_columns, blocking.lanes));
  const auto panels = static_cast<double>(CeilDiv(real_columns, blocking.panel_columns()));
  const double blocks = std::ceil(depth / blocking.depth);

  // A step of a tile takes at least a multiply-add's latency, and half a cycle for each broadcast.
  const double least_step = std::max(4.0, 0.5 * (blocking.tile_rows + 2));
  const double multiply =
      1.08 * rows * depth *
      std::max(columns / machine.products_per_cycle, panels * least_step / blocking.tile_rows);
  // Strips are prefetched during the multiplication, and panels are not.
  const double from_memory = machine.sum_bytes / machine.bytes_per_cycle;
  const double pack =
      depth * (columns * from_memory * (product.columns().outer_major() ? 1.2 : 1.5) +
               rows * from_memory * (product.rows().depth_major() ? 0.3 : 1.8));
  const double update = blocks * rows * columns * (product.transposed() ? 2 : 0.25);
  return 200 + multiply + pack + update;
}

// Gives tasks of these columns and depth the rows that fill `waves` waves of groups, or a few more.
TaskCut CutRows(TaskSize task, int waves, const OrientedProduct& product, const Blocking& blocking,
                const MachineModel& machine) {
  task.rows = product.rows().outer;
  const int64_t parts = product.CountParts(task);
  const int64_t per_row_block = product.CountTiles(task) * parts;
  const int64_t least = std::max<int64_t>(waves, CeilDiv(per_row_block, machine.units));
  TaskCut best;
  for (int64_t count = least; count <= 2 * least + 1; count += 1 + least / 4) {
    const int64_t row_blocks = count * machine.units / per_row_block;
    task.rows = RoundUp(CeilDiv(product.rows().outer, row_blocks), blocking.tile_rows);
    const int64_t per_unit = CeilDiv(product.CountTiles(task) * parts, machine.units);
    const double cycles =
        static_cast<double>(per_unit) * TaskCycles(task, product, blocking, machine);
    if (cycles < best.cycles) best = {task, cycles};
  }
  return best;
}

class PackedMatmul final : public MatmulRoutine {
 public:
  PackedMatmul()
      : MatmulRoutine("matmul_packed", {kMatmulPackedCl, SplitKSource()},
                      {{"tile_rows", {4, 6, 8, 12}},
                       {"tile_vectors", {1, 2, 3, 4}},
                       {"block_depth", {128, 256, 384, 512, kMostPackedDepth}},
                       {"block_kib", {64, 128, 192, 256, 384, 512, kMostPackedKib}},
                       {"transposed", {0, 1}},
                       {"waves", {1, 2, 4}},
                       {"split_k", {0, 1}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    if (!IsCpu(device)) return {};
    return {BestGuess(problem, device, /*transposed=*/false),
            BestGuess(problem, device, /*transposed=*/true)};
  }

  static Guess BestGuess(const MatmulProblem& problem, const v1::DeviceInfo& device,
                         bool transposed) {
    const MachineModel machine(problem, device);
    const OrientedProduct product(problem, transposed);
    Settings settings = PackedSettings(product, device, /*narrow_tiles=*/true);
    Guess best;
    for (const int split_k : {0, 1}) {
      settings["split_k"] = split_k;
      const double efficiency = machine.Efficiency(CutPacked(product, settings, device).cycles);
      if (efficiency > best.efficiency) best = {settings, efficiency};
    }
    return best;
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    const OrientedProduct product(problem, settings.at("transposed") == 1);
    constexpr int kMostSums = 24;
    if (settings.at("tile_rows") * settings.at("tile_vectors") > kMostSums) {
      return InvalidConfig(absl::StrFormat("a tile of %d x %d vectors exceeds %d registers",
                                           settings.at("tile_rows"), settings.at("tile_vectors"),
                                           kMostSums));
    }
    return LaunchPacked(product, settings,
                        {.task = CutPacked(product, settings, plan.device()).task,
                         .block_depth = settings.at("block_depth"),
                         .defines = MatmulDefines(problem, {})},
                        plan);
  }
};

}  // namespace

Settings PackedSettings(const OrientedProduct& product, const v1::DeviceInfo& device,
                        bool narrow_tiles) {
  const int lanes = SimdLanes(product.problem(), device);
  // With AVX-512 come 32 registers and a larger L2 cache.
  const bool large = device.simd_bytes() >= 64;
  const int block_kib = large ? 512 : 256;
  const int64_t vectors = CeilDiv(product.columns().outer, lanes);
  const int widest = large ? 4 : 2;
  const int tile_vectors = narrow_tiles && vectors < widest ? static_cast<int>(vectors) : widest;
  // Few columns leave room for deep blocks, which update C less often.
  const int64_t fitting_depth =
      block_kib * 1024 / (vectors * lanes * SizeOf(product.problem().accumulation_dtype()));
  return {{"tile_rows", tile_vectors <= widest / 2 ? 12 : 6},
          {"tile_vectors", tile_vectors},
          {"block_depth", fitting_depth >= 1024 ? 1024 : (fitting_depth >= 512 ? 512 : 256)},
          {"block_kib", block_kib},
          {"transposed", product.transposed() ? 1 : 0},
          {"waves", 1},
          {"split_k", 0}};
}

// Tries the ways to cut k, columns and rows, and keeps the one that should end first.
TaskCut CutPacked(const OrientedProduct& product, const Settings& settings,
                  const v1::DeviceInfo& device) {
  constexpr int64_t kDepthStep = 16;
  const MachineModel machine(product.problem(), device);
  const Blocking blocking(settings, SimdLanes(product.problem(), device), machine.sum_bytes);
  const bool split_k = settings.at("split_k") == 1;
  const int64_t least_blocks = CeilDiv(product.columns().outer, blocking.columns);
  TaskCut best;
  for (int64_t parts = 1; parts <= (split_k ? machine.units : 1); parts *= 2) {
    for (int64_t more = 0; more < 2 * machine.units; more += 1 + more / 8) {
      const int64_t columns = CeilDiv(product.columns().outer, least_blocks + more);
      const TaskSize task = {.columns = RoundUp(columns, blocking.panel_columns()),
                             .depth = product.DepthOfParts(parts, kDepthStep)};
      TaskCut cut = CutRows(task, settings.at("waves"), product, blocking, machine);
      if (split_k) {
        cut.cycles += machine.SplitCycles(parts * product.problem().outputs()[0].elements());
      }
      if (cut.cycles < best.cycles) best = cut;
    }
  }
  return best;
}

absl::Status LaunchPacked(const OrientedProduct& product, const Settings& settings,
                          PackedLaunch launch, PlanBuilder& plan) {
  if (plan.device().kind() == v1::DEVICE_KIND_GPU) {
    return Unavailable("its private arrays are too large for a GPU");
  }
  const MatmulProblem& problem = product.problem();
  launch.defines.Set("LANES", SimdLanes(problem, plan.device()))
      .Set("TILE_ROWS", settings.at("tile_rows"))
      .Set("TILE_VECTORS", settings.at("tile_vectors"))
      .Set("MOST_DEPTH", kMostPackedDepth)
      .Set("MOST_PANEL_BYTES", int64_t{kMostPackedKib} * 1024)
      .Set("ROWS_DEPTH_MAJOR", product.rows().depth_major() ? 1 : 0)
      .Set("COLUMNS_DEPTH_MAJOR", product.columns().depth_major() ? 1 : 0);
  // Sums are added up in the first output, unless that is too narrow or of another dtype.
  const bool second_stage = settings.at("split_k") == 1 || IsHalf(problem.output_dtype()) ||
                            problem.outputs()[0].dtype != problem.output_dtype();
  product.Launch({.program = product.AddProgram(kMatmulPackedCl, std::move(launch.defines),
                                                second_stage, kSpanLength, plan),
                  .name = "matmul_packed",
                  .args = {launch.block_depth, launch.streams ? 1 : 0}},
                 launch.task, second_stage, plan);
  return absl::OkStatus();
}

std::string_view PackedSource() { return kMatmulPackedCl; }

RoutinePtr MakePackedMatmul() { return std::make_shared<PackedMatmul>(); }

}  // namespace rooftune
