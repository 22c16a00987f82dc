#include <algorithm>
#include <memory>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/operands.h"
#include "kernels/quantized/routines.h"
#include "kernels/quantized/simd.cl.h"
#include "kernels/quantized/weights.h"

namespace rooftune {
namespace {

constexpr int kMostTaskTiles = 32;

// The most tiles, up to `limit`, that give each core the same number of tasks.
int64_t TilesPerTask(int64_t tiles, int64_t row_blocks, int64_t limit, int64_t units) {
  const int64_t tasks = RoundUp(row_blocks * CeilDiv(tiles, limit), units);
  return CeilDiv(tiles, CeilDiv(tasks, row_blocks));
}

class SimdQuantizedMatmul final : public QuantizedRoutine {
 public:
  SimdQuantizedMatmul()
      : QuantizedRoutine("quantized_simd", {kQuantizedSimdCl},
                         {{"rows", {1, 2, 3, 4, 6, 8, 12}},
                          {"vectors", {1, 2, 4}},
                          {"chunk_kib", {16, 32, 64}},
                          {"tiles", {4, 8, 16, kMostTaskTiles}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    if (!IsCpu(device)) return {};
    const MachineModel machine(problem, device);
    const int most_vectors = std::min(WeightFormat::kTileRows / SimdLanes(problem, device), 4);
    const int most_sums = device.simd_bytes() >= 64 ? 16 : 8;  // AVX-512 has 32 registers.
    std::vector<Guess> guesses;
    for (const int rows : {1, 2, 4}) {
      const int vectors = std::min(most_vectors, most_sums / std::max(rows, 2));
      // Unpacking a weight costs about as much as multiplying it.
      const auto products =
          static_cast<double>(CeilDiv(ActivationRows(problem), rows) * (rows + 1) *
                              problem.shape().n() * problem.shape().k());
      guesses.push_back({{{"rows", rows}, {"vectors", vectors}, {"chunk_kib", 32}, {"tiles", 16}},
                         machine.Efficiency(products / machine.products_per_cycle /
                                            static_cast<double>(machine.units)),
                         /*for_any_size=*/rows == 4 && ActivationRows(problem) > 1});
    }
    return guesses;
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    constexpr int kMostSums = 24;
    if (plan.device().kind() == v1::DEVICE_KIND_GPU) {
      return Unavailable("its private arrays are too large for a GPU");
    }
    const WeightFormat weights = WeightsOf(problem);
    const int lanes = SimdLanes(problem, plan.device());
    const int rows = settings.at("rows");
    const int vectors = settings.at("vectors");
    if (rows * vectors > kMostSums || vectors * lanes > WeightFormat::kTileRows) {
      return InvalidConfig(
          absl::StrFormat("%d x %d vectors exceed %d registers, or a tile's %d rows", rows, vectors,
                          kMostSums, WeightFormat::kTileRows));
    }
    const int step = WeightFormat::kColumnStep;
    const Defines defines = MatmulDefines(
        problem, {{"lanes", lanes},
                  {"rows", rows},
                  {"vectors", vectors},
                  {"chunk_depth", settings.at("chunk_kib") * 256 / rows / step * step},
                  {"most_tiles", kMostTaskTiles}});
    const int64_t row_blocks = CeilDiv(ActivationRows(problem), rows);
    const int64_t tiles = TilesPerTask(weights.tiles(), row_blocks, settings.at("tiles"),
                                       std::max(plan.device().identity().compute_units(), 1));
    LaunchWithEpilogue(
        problem,
        {.program = AddMatmulProgram(problem, kQuantizedSimdCl, WithWeightDefines(defines, weights),
                                     kSpanLength, plan),
         .name = "quantized_simd",
         .groups = row_blocks * CeilDiv(weights.tiles(), tiles),
         .args = {OperandBuffer(problem, 0),
                  OperandArg(problem.shape().a, problem.shape().batch_shape),
                  OperandBuffer(problem, 1), WeightsArg(weights), Arg::Output(0),
                  ActivationRows(problem), tiles * WeightFormat::kTileRows}},
        plan);
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeSimdQuantizedMatmul() { return std::make_shared<SimdQuantizedMatmul>(); }

}  // namespace rooftune
