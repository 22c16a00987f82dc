// The host's reference for matmul.
#ifndef ROOFTUNE_KERNELS_MATMUL_REFERENCE_H_
#define ROOFTUNE_KERNELS_MATMUL_REFERENCE_H_

#include <cstdint>

#include "kernels/matmul/problem.h"

namespace rooftune {

// See Problem::MakeTestCase. It goes by the inputs' own layouts and not by MatmulShape, which the
// kernels go by.
TestCase MakeMatmulTestCase(const MatmulProblem& problem, Pattern pattern, uint64_t seed);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_REFERENCE_H_
