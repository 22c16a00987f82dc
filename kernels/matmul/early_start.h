// The host's side of early_start.cl.
#ifndef ROOFTUNE_KERNELS_MATMUL_EARLY_START_H_
#define ROOFTUNE_KERNELS_MATMUL_EARLY_START_H_

#include <cstdint>

#include "kernels/core/plan_builder.h"
#include "kernels/matmul/problem.h"

namespace rooftune {

// A `Prefetch` argument, with which a launch of `groups` groups loads a range of bytes, unless
// that is large.
Arg PrefetchArg(int64_t offset, int64_t bytes, int64_t groups, const v1::DeviceInfo& device);

// Likewise for an operand's first matrix. One with wide gaps is not prefetched.
Arg PrefetchArg(const MatmulOperand& operand, int element_bytes, int64_t groups,
                const v1::DeviceInfo& device);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_EARLY_START_H_
