#include "kernels/matmul/wgmma_group.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/matmul/epilogue.h"

namespace rooftune {
namespace {

// For the expression's own values, a run of each output, and two of each input: this piece's and
// the next one's.
int EpilogueRegisters(const MatmulEpilogue& epilogue) {
  constexpr int kForExpression = 12;
  int bytes = 0;
  for (const Layout& input : epilogue.row_starts) {
    bytes += 2 * WgmmaGroup::kEpilogueRun * SizeOf(input.dtype);
  }
  for (const Layout& output : epilogue.nodes.outputs) {
    bytes += WgmmaGroup::kEpilogueRun * SizeOf(output.dtype);
  }
  return kForExpression + bytes / 4;
}

}  // namespace

absl::StatusOr<WgmmaGroup> WgmmaGroup::Fit(const MatmulProblem& problem, TensorCoreFormat format,
                                           const Settings& settings, const v1::DeviceInfo& device) {
  constexpr int kOtherRegisters = 32;
  const bool writes_partials = WritesPartials(problem, settings.at("split_k"));
  WgmmaGroup group = {.tile_m = settings.at("tile_m"),
                      .tile_n = settings.at("tile_n"),
                      .transposed = settings.at("transposed") == 1,
                      .out_bytes = SizeOf(WrittenDType(problem, writes_partials)),
                      .chunk_buffers = 2,
                      .has_epilogue = problem.epilogue() != nullptr && !writes_partials};
  group.aligned_output = !group.has_epilogue && problem.shape().n() * group.out_bytes % 16 == 0;
  const int sums = group.slabs() * group.tile_n / 2;
  const int needed = sums + (SumsByStep(format) ? group.tile_n / 2 : 0) + kOtherRegisters +
                     (group.has_epilogue ? EpilogueRegisters(*problem.epilogue()) : 0);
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
  const int more_buffers = std::max(spare() / group.buffer_bytes(), 0);
  group.chunk_buffers = std::min(group.chunk_buffers + more_buffers, std::max(group.chunks(), 2));
  if (group.has_epilogue && group.out_bytes == 2) {
    const int fitting = (group.consumer_registers() - needed) / (sums / 2 / group.chunks());
    group.held_chunks = std::clamp(group.chunks() - group.chunk_buffers, 0, fitting);
  }
  return group;
}

Settings WgmmaGroup::Macros(int in_bytes) const {
  return {{"tile_m", tile_m},
          {"tile_n", tile_n},
          {"slices", kStepSlices},
          {"step_slices", kStepSlices},
          {"consumers", consumers()},
          {"slabs", slabs()},
          {"stages", stages},
          {"b_panel", box_columns(in_bytes)},
          {"out_bytes", out_bytes},
          {"transposed", transposed},
          {"chunk_span", box_columns(out_bytes)},
          {"chunk_buffers", chunk_buffers},
          {"hold_tile", holds_tile},
          {"held_chunks", held_chunks},
          {"producer_registers", producer_registers()},
          {"consumer_registers", consumer_registers()},
          {"aligned_output", aligned_output}};
}

}  // namespace rooftune
