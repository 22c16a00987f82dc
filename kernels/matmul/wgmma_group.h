// The resources of a group of matmul_wgmma.
#ifndef ROOFTUNE_KERNELS_MATMUL_WGMMA_GROUP_H_
#define ROOFTUNE_KERNELS_MATMUL_WGMMA_GROUP_H_

#include <numeric>

#include "absl/status/statusor.h"
#include "kernels/matmul/tensor_cores.h"
#include "kernels/matmul/tma.h"

namespace rooftune {

// How a group spends its registers and local memory.
struct WgmmaGroup {
  // These mirror wgmma.cl and the files that it includes.
  static constexpr int kWarpgroup = 128;
  static constexpr int kSlabRows = 64;
  static constexpr int kStepBytes = kBoxRowBytes;
  static constexpr int kStepSlices = kStepBytes / kSliceBytes;
  static constexpr int kWarpSpan = 16;
  static constexpr int kMapsBytes = kMostTensorMaps * kTensorMapBytes;
  static constexpr int kBarrierBytes = 16;  // For each stage.
  static constexpr int kAlignmentBytes = 1024;
  static constexpr int kEpilogueRun = 8;

  // Fails with Unavailable if the tile needs too many registers. The setting `stages` is an upper
  // limit: fewer are used if local memory is short.
  static absl::StatusOr<WgmmaGroup> Fit(const MatmulProblem& problem, TensorCoreFormat format,
                                        const Settings& settings, const v1::DeviceInfo& device);

  // The macros other than those of TensorCoreDefines.
  Settings Macros(int in_bytes) const;

  int consumers() const { return tile_m == 4 * kSlabRows ? 2 : tile_m / kSlabRows; }
  int slabs() const { return tile_m / kSlabRows / consumers(); }
  int size() const { return kWarpgroup * (consumers() + 1); }
  int stage_bytes() const { return (tile_m + tile_n) * kStepBytes + kBarrierBytes; }

  // The widest boxes that tile the columns, in elements of `bytes` each.
  int box_columns(int bytes) const { return std::gcd(tile_n, kStepBytes / bytes); }

  int chunks() const { return slabs() * tile_n / box_columns(out_bytes); }

  // Of one chunk buffer for each consumer warp.
  int buffer_bytes() const {
    return 4 * consumers() * kWarpSpan * box_columns(out_bytes) * out_bytes;
  }
  int local_bytes() const {
    return stages * stage_bytes() + chunk_buffers * buffer_bytes() + kMapsBytes + kAlignmentBytes;
  }

  // A compute unit has 512 registers for each lane of a warpgroup, allocated in multiples of 8.
  // The warpgroups start with equal shares, and the producer can do with less.
  int even_registers() const { return 512 / (consumers() + 1) / 8 * 8; }
  int producer_registers() const { return consumers() == 3 ? 32 : 40; }
  int consumer_registers() const {
    const int all = even_registers() * (consumers() + 1);
    return consumers() == 1 ? 255 : (all - producer_registers()) / consumers();
  }

  int tile_m = 0;
  int tile_n = 0;
  bool transposed = false;
  int out_bytes = 0;
  int stages = 0;
  int chunk_buffers = 0;
  bool holds_tile = false;
  bool has_epilogue = false;
  bool aligned_output = false;  // Whether TMA stores it.
  int held_chunks = 0;          // See wgmma_epilogue.cl.
};

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_WGMMA_GROUP_H_
