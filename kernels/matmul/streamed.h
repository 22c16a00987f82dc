// The host's side of lines.cl, which streams the operand that gives a product's columns.
#ifndef ROOFTUNE_KERNELS_MATMUL_STREAMED_H_
#define ROOFTUNE_KERNELS_MATMUL_STREAMED_H_

#include "absl/status/status.h"
#include "kernels/core/blueprint.h"
#include "kernels/matmul/task_grid.h"

namespace rooftune {

// Fails with Unavailable unless the operand is contiguous along one axis.
absl::Status CheckHasLines(const MatmulOperand& wide);

// `settings` has matmul_streamed's `rows`, `block_columns` and `split_k`.
TaskCut CutStreamed(const OrientedProduct& product, const Settings& settings,
                    const v1::DeviceInfo& device);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_STREAMED_H_
