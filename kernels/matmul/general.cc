// The CPU matmul whose program depends on no size, so that a growing length compiles nothing. It is
// packed.cl with one tile, and with streaming for few rows.
#include <algorithm>

#include "kernels/core/routine.h"
#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/packed.h"
#include "kernels/matmul/routines.h"
#include "kernels/matmul/split_k.h"
#include "kernels/matmul/streamed.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr int kStreamedColumns = 4096;
constexpr int kCachedElements = 8192;  // The sums or factors that stay in the L1 cache.

// How lines.cl is compiled.
struct Streaming {
  static constexpr Streaming For(bool dots) {
    return dots ? Streaming{.most_rows = 8, .chunk_depth = 4032, .streams = 3}
                : Streaming{.most_rows = 16, .chunk_depth = 992, .streams = 4};
  }

  // Of the sums and the chunk with their padding, in 64 bits.
  constexpr int bytes() const { return most_rows * (kStreamedColumns + chunk_depth + 32) * 8; }

  int most_rows;  // Past these, packing is faster.
  int chunk_depth;
  int streams;
};
static_assert(std::max(Streaming::For(true).bytes(), Streaming::For(false).bytes()) <=
              kMostPackedKib * 1024);

Streaming StreamingOf(const OrientedProduct& product) {
  return Streaming::For(product.columns().depth_major());
}

int StreamedRows(const OrientedProduct& product) {
  return static_cast<int>(Anchor(product.rows().outer, StreamingOf(product).most_rows));
}

// A line's ragged end is multiplied one element at a time, so short lines are packed.
bool ShouldStream(const OrientedProduct& product) {
  constexpr int64_t kShortestLine = 64;
  const MatmulOperand& wide = product.columns();
  return product.rows().outer <= StreamingOf(product).most_rows &&
         (wide.depth_major() ? wide.depth : wide.outer) >= kShortestLine;
}

TaskCut CutGeneral(const OrientedProduct& product, bool streams, const v1::DeviceInfo& device) {
  if (!streams) {
    return CutPacked(product, PackedSettings(product, device, /*narrow_tiles=*/false), device);
  }
  const int rows = StreamedRows(product);
  return CutStreamed(product,
                     {{"rows", rows},
                      {"block_columns", std::min(kCachedElements / rows, kStreamedColumns)},
                      {"split_k", 0}},
                     device);
}

class GeneralMatmul final : public MatmulRoutine {
 public:
  GeneralMatmul()
      : MatmulRoutine("matmul_general", {PackedSource(), SplitKSource()}, {{"streamed", {0, 1}}}) {}

  std::vector<Settings> OtherPaths(const Settings& settings) const override {
    return {{{"streamed", 1 - settings.at("streamed")}}};
  }

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    const OrientedProduct product(problem, /*transposed=*/false);
    const MatmulShape& shape = problem.shape();
    // Its vectors run along n, and matmul_streamed is faster where that is the short side.
    const bool tall = shape.n() <= 8 && shape.m() > 8;
    if (!IsCpu(device) || tall || !CheckHasLines(product.columns()).ok()) return {};
    const bool streams = ShouldStream(product);
    const double cycles = CutGeneral(product, streams, device).cycles;
    return {{.settings = {{"streamed", streams ? 1 : 0}},
             .efficiency = MachineModel(problem, device).Efficiency(cycles),
             .for_any_size = true}};
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    const OrientedProduct product(problem, /*transposed=*/false);
    RT_RETURN_IF_ERROR(CheckHasLines(product.columns()));
    const bool streams = settings.at("streamed") == 1;
    const Settings packed = PackedSettings(product, plan.device(), /*narrow_tiles=*/false);
    const Streaming streaming = StreamingOf(product);
    Defines defines = MatmulDefines(problem, {{"streamed_rows", streaming.most_rows},
                                              {"block_columns", kStreamedColumns},
                                              {"chunk_depth", streaming.chunk_depth},
                                              {"rows", 4},
                                              {"streams", streaming.streams}});
    // A single product shares the program of a batch.
    if (problem.shape().batch_shape.empty()) defines.Set("BATCH_RANK", 1);
    const int chunk_depth =
        std::min(kCachedElements / StreamedRows(product), streaming.chunk_depth);
    return LaunchPacked(product, packed,
                        {.task = CutGeneral(product, streams, plan.device()).task,
                         .block_depth = streams ? chunk_depth : packed.at("block_depth"),
                         .streams = streams,
                         .defines = defines},
                        plan);
  }
};

}  // namespace

RoutinePtr MakeGeneralMatmul() { return std::make_shared<GeneralMatmul>(); }

}  // namespace rooftune
