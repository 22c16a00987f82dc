// The host's reference for reductions.
#ifndef ROOFTUNE_KERNELS_REDUCE_REFERENCE_H_
#define ROOFTUNE_KERNELS_REDUCE_REFERENCE_H_

#include <cstdint>

#include "kernels/reduce/problem.h"

namespace rooftune {

// Works out each result from how often, and where first, each value occurs in the fold.
// Pattern::kPrecision holds float sums to the error bound of a pairwise sum.
TestCase MakeReduceTestCase(const ReduceProblem& problem, Pattern pattern, uint64_t seed);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_REDUCE_REFERENCE_H_
