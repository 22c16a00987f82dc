// The host's side of tma.cl: tensor maps for Hopper's tensor memory accelerator (TMA).
#ifndef ROOFTUNE_KERNELS_MATMUL_TMA_H_
#define ROOFTUNE_KERNELS_MATMUL_TMA_H_

#include <array>
#include <cstdint>

#include "absl/status/status.h"
#include "kernels/core/plan_builder.h"
#include "kernels/matmul/pack.h"
#include "kernels/matmul/problem.h"

namespace rooftune {

// The longest row of a swizzled box.
inline constexpr int kBoxRowBytes = 128;

// Fails with Unavailable unless the device is a Hopper GPU whose driver can run tma.cl.
absl::Status CheckTmaSupport(const v1::DeviceInfo& device);

// tma.cl's TensorView.
struct TensorView {
  Arg ToArg() const;

  // For the launcher, which passes it in this slot. `argument` is the index of its buffer's.
  v1::TensorMap ToMap(int slot, int argument, int element_bytes, bool rounds_to_tf32 = false) const;

  // Fails with Unavailable.
  absl::Status CheckLimits() const;
  absl::Status CheckEngineLimits() const { return CheckLimits(); }  // Its earlier name.

  int64_t offset = 0;
  std::array<int64_t, 3> sizes;
  std::array<int64_t, 2> strides;
  std::array<int64_t, 2> box;
};

struct TmaOperand {
  TensorView view;
  MatmulOperand matrices;  // Its matrix_start is a position along the view's last axis.
};

// A box takes kBoxRowBytes of k. Along the outer axis it takes `tile` elements of a depth-major
// operand, and `panel` elements of another.
TmaOperand TmaOperandOf(const PlacedOperand& placed, const Dims& batch_shape, int element_bytes,
                        int tile, int panel);

// Their earlier names.
using EngineOperand = TmaOperand;
inline constexpr auto& ForEngine = TmaOperandOf;

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_TMA_H_
