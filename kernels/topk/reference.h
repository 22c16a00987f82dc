// The host's reference for top-k.
#ifndef ROOFTUNE_KERNELS_TOPK_REFERENCE_H_
#define ROOFTUNE_KERNELS_TOPK_REFERENCE_H_

#include <cstdint>

#include "kernels/topk/problem.h"

namespace rooftune {

// Both patterns are full of ties, and both are checked exactly.
TestCase MakeTopKTestCase(const TopKProblem& problem, Pattern pattern, uint64_t seed);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_TOPK_REFERENCE_H_
