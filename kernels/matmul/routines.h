// The matmul routines. Each is described at the head of its .cl file.
#ifndef ROOFTUNE_KERNELS_MATMUL_ROUTINES_H_
#define ROOFTUNE_KERNELS_MATMUL_ROUTINES_H_

#include <vector>

#include "kernels/core/routine.h"

namespace rooftune {

RoutinePtr MakeNaiveMatmul();
RoutinePtr MakeDirectMatmul();
RoutinePtr MakeTiledMatmul();
RoutinePtr MakeSkinnyMatmul();
RoutinePtr MakePackedMatmul();
RoutinePtr MakeStreamedMatmul();
RoutinePtr MakeGeneralMatmul();
RoutinePtr MakeMmaMatmul();
RoutinePtr MakeWgmmaMatmul();

inline std::vector<RoutinePtr> MatmulRoutines() {
  return {
      MakeNaiveMatmul(),   MakeDirectMatmul(), MakeTiledMatmul(),
      MakeSkinnyMatmul(),  MakePackedMatmul(), MakeStreamedMatmul(),
      MakeGeneralMatmul(), MakeMmaMatmul(),    MakeWgmmaMatmul(),
  };
}

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_ROUTINES_H_
