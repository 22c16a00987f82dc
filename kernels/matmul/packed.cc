#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/narrow.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/packed.cl.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/split_k.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {
namespace {

// The compile-time sizes of packed.cl.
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

// How the product is cut into groups.
struct PackedTasks {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t parts = 1;
  int64_t groups = 0;
  double cycles = std::numeric_limits<double>::infinity();  // An estimate.
};

double TaskCycles(const PackedTasks& task, const OrientedProduct& product, const Blocking& blocking,
                  const MachineModel& machine) {
  const auto rows = static_cast<double>(task.rows);
  const auto depth = static_cast<double>(std::min(task.depth, product.shape.k()));
  const int64_t real_columns = std::min(task.columns, product.columns.outer);
  const auto columns = static_cast<double>(RoundUp(real_columns, blocking.lanes));
  const auto panels = static_cast<double>(CeilDiv(real_columns, blocking.panel_columns()));
  const double blocks = std::max(std::ceil(depth / blocking.depth), 1.0);

  // A step of a tile takes at least a multiply-add's latency, and half a cycle for each broadcast.
  const double least_step = std::max(4.0, 0.5 * (blocking.tile_rows + 2));
  const double multiply =
      1.08 * rows * depth *
      std::max(columns / machine.products_per_cycle, panels * least_step / blocking.tile_rows);
  // Strips are prefetched during the multiplication, and panels are not.
  const double from_memory = machine.sum_bytes / machine.bytes_per_cycle;
  const double pack = depth * (columns * from_memory * (product.columns.outer_major() ? 1.2 : 1.5) +
                               rows * from_memory * (product.rows.depth_major() ? 0.3 : 1));
  const double update = blocks * rows * columns * (product.column_stride == 1 ? 0.25 : 2);
  return 200 + multiply + pack + update;
}

// Tries the ways to cut rows, columns and k that give every unit about `waves` groups or more.
PackedTasks CutIntoTasks(const OrientedProduct& product, const Blocking& blocking,
                         const MachineModel& machine, int waves, bool may_split) {
  const int64_t rows = product.rows.outer;
  const int64_t columns = product.columns.outer;
  const int64_t depth = std::max<int64_t>(product.shape.k(), 1);
  const int64_t batch = product.shape.batch();
  const int64_t least_column_blocks = CeilDiv(columns, blocking.columns);
  const int64_t most_parts = may_split ? machine.units : 1;

  PackedTasks best;
  for (int64_t parts = 1; parts <= most_parts; parts *= 2) {
    for (int64_t more = 0; more < 2 * machine.units; more += 1 + more / 8) {
      PackedTasks task;
      task.depth = RoundUp(CeilDiv(depth, parts), 16);
      task.parts = CeilDiv(depth, task.depth);
      task.columns =
          RoundUp(CeilDiv(columns, least_column_blocks + more), blocking.panel_columns());
      const int64_t per_row_block = batch * task.parts * CeilDiv(columns, task.columns);
      const int64_t least_waves = std::max<int64_t>(waves, CeilDiv(per_row_block, machine.units));
      for (int64_t wave_count = least_waves; wave_count <= 2 * least_waves + 1;
           wave_count += 1 + least_waves / 4) {
        const int64_t row_blocks = wave_count * machine.units / per_row_block;
        task.rows = RoundUp(CeilDiv(rows, row_blocks), blocking.tile_rows);
        task.groups = per_row_block * CeilDiv(rows, task.rows);
        task.cycles = static_cast<double>(CeilDiv(task.groups, machine.units)) *
                      TaskCycles(task, product, blocking, machine);
        if (may_split) task.cycles += machine.SplitCycles(task.parts * batch * rows * columns);
        if (task.cycles < best.cycles) best = task;
      }
    }
  }
  return best;
}

class PackedMatmul final : public RoutineFor<MatmulProblem> {
 public:
  PackedMatmul()
      : RoutineFor("matmul_packed", {kMatmulPackedCl, SplitKSource()},
                   {{"tile_rows", {4, 6, 8, 12}},
                    {"tile_vectors", {1, 2, 3, 4}},
                    {"block_depth", {128, 256, 384, 512, 1024, 2048}},
                    {"block_kib", {64, 128, 192, 256, 384, 512, 1024}},
                    {"transposed", {0, 1}},
                    {"waves", {1, 2, 4}},
                    {"locality", {1, 2, 3}},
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
    const OrientedProduct product(problem.shape(), transposed);
    const int lanes = SimdLanes(problem, device);
    // With AVX-512 come 32 registers and a larger L2 cache.
    const bool large = device.simd_bytes() >= 64;
    const int block_kib = large ? 512 : 256;
    const int64_t vectors = CeilDiv(product.columns.outer, lanes);
    const int tile_vectors = static_cast<int>(std::min<int64_t>(vectors, large ? 4 : 2));
    const int tile_rows = tile_vectors <= (large ? 2 : 1) ? 12 : 6;
    // Few columns leave room for deep blocks, which update C less often.
    const int64_t fitting_depth = block_kib * 1024 / (vectors * lanes * machine.sum_bytes);
    const int block_depth = fitting_depth >= 1024 ? 1024 : (fitting_depth >= 512 ? 512 : 256);

    Guess best;
    for (const int split_k : {0, 1}) {
      const Settings settings = {{"tile_rows", tile_rows},
                                 {"tile_vectors", tile_vectors},
                                 {"block_depth", block_depth},
                                 {"block_kib", block_kib},
                                 {"transposed", transposed ? 1 : 0},
                                 {"waves", 1},
                                 {"locality", 2},
                                 {"split_k", split_k}};
      const Blocking blocking(settings, lanes, machine.sum_bytes);
      const double efficiency =
          machine.Efficiency(CutIntoTasks(product, blocking, machine, 1, split_k == 1).cycles);
      if (efficiency > best.efficiency) best = {settings, efficiency};
    }
    return best;
  }

  absl::Status PlanFor(const MatmulProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    if (plan.device().kind() == v1::DEVICE_KIND_GPU) {
      return Unavailable("its private arrays are too large for a GPU");
    }
    const MachineModel machine(problem, plan.device());
    const OrientedProduct product(problem.shape(), settings.at("transposed") == 1);
    const Blocking blocking(settings, SimdLanes(problem, plan.device()), machine.sum_bytes);
    constexpr int kMostSums = 24;
    if (blocking.tile_rows * blocking.tile_vectors > kMostSums) {
      return InvalidConfig(absl::StrFormat("a tile of %d x %d vectors exceeds %d registers",
                                           blocking.tile_rows, blocking.tile_vectors, kMostSums));
    }
    const bool split_k = settings.at("split_k") == 1;
    const PackedTasks tasks =
        CutIntoTasks(product, blocking, machine, settings.at("waves"), split_k);

    // Sums are added up in memory, which a 16-bit output is too narrow for.
    const bool second_stage = split_k || IsHalf(problem.output_dtype());
    const Arg sums = second_stage ? AddPartials(problem, tasks.parts, plan) : Arg::Output(0);
    const Defines defines =
        MatmulDefines(problem, {{"lanes", blocking.lanes},
                                {"locality", settings.at("locality")},
                                {"tile_rows", blocking.tile_rows},
                                {"tile_vectors", blocking.tile_vectors},
                                {"block_depth", blocking.depth},
                                {"block_columns", blocking.columns},
                                {"rows_depth_major", product.rows.depth_major() ? 1 : 0}});
    plan.Launch({
        .program = plan.AddProgram(kMatmulPackedCl, defines),
        .name = "matmul_packed",
        .groups = tasks.groups,
        .args = product.Args(sums, Arg::Indices(std::array{
                                       tasks.rows, tasks.columns, tasks.depth, product.row_stride,
                                       product.column_stride, problem.shape().batch()})),
    });
    if (second_stage) SumPartials(problem, sums, tasks.parts, plan);
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakePackedMatmul() { return std::make_shared<PackedMatmul>(); }

}  // namespace rooftune
