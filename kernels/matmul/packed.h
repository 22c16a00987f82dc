// The host's side of packed.cl. `settings` are those of matmul_packed.
#ifndef ROOFTUNE_KERNELS_MATMUL_PACKED_H_
#define ROOFTUNE_KERNELS_MATMUL_PACKED_H_

#include <string_view>

#include "absl/status/status.h"
#include "kernels/core/blueprint.h"
#include "kernels/core/plan_builder.h"
#include "kernels/matmul/task_grid.h"

namespace rooftune {

// These keep a group's arrays under 2 MiB, the least stack that a driver's threads tend to have.
inline constexpr int kMostPackedDepth = 1024;
inline constexpr int kMostPackedKib = 768;

std::string_view PackedSource();

// A guess that keeps k whole. With `narrow_tiles`, few columns get a narrower and taller tile,
// which is another program.
Settings PackedSettings(const OrientedProduct& product, const v1::DeviceInfo& device,
                        bool narrow_tiles);

TaskCut CutPacked(const OrientedProduct& product, const Settings& settings,
                  const v1::DeviceInfo& device);

struct PackedLaunch {
  TaskSize task;
  int block_depth = 0;
  bool streams = false;
  Defines defines;  // MatmulDefines, and those for streaming.
};

absl::Status LaunchPacked(const OrientedProduct& product, const Settings& settings,
                          PackedLaunch launch, PlanBuilder& plan);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_PACKED_H_
