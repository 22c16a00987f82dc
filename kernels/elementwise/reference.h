// The host's reference for element-wise problems.
#ifndef ROOFTUNE_KERNELS_ELEMENTWISE_REFERENCE_H_
#define ROOFTUNE_KERNELS_ELEMENTWISE_REFERENCE_H_

#include <cstdint>

#include "kernels/elementwise/problem.h"

namespace rooftune {

// Each input draws from a few dozen values by a hash of the address, so the reference is a table
// of their combinations and checking takes one look-up an element. Pattern::kPrecision includes
// NaN, infinities, zeros of both signs, the ends of integer ranges, and near ties for casts.
TestCase MakeElementwiseTestCase(const ElementwiseProblem& problem, Pattern pattern, uint64_t seed);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_ELEMENTWISE_REFERENCE_H_
