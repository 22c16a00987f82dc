// The matmul routines. Each is described at the head of its .cl file.
#ifndef ROOFTUNE_KERNELS_MATMUL_ROUTINES_H_
#define ROOFTUNE_KERNELS_MATMUL_ROUTINES_H_

#include <vector>

#include "kernels/core/routine.h"

namespace rooftune {

RoutinePtr MakeNaiveMatmul();

inline std::vector<RoutinePtr> MatmulRoutines() {
  return {
      MakeNaiveMatmul(),
  };
}

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_ROUTINES_H_
