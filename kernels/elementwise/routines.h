// The element-wise routines. Each is described at the head of its .cl file.
#ifndef ROOFTUNE_KERNELS_ELEMENTWISE_ROUTINES_H_
#define ROOFTUNE_KERNELS_ELEMENTWISE_ROUTINES_H_

#include <vector>

#include "kernels/core/routine.h"

namespace rooftune {

RoutinePtr MakeMapElementwise();
RoutinePtr MakeStreamElementwise();
RoutinePtr MakeBlocksElementwise();
RoutinePtr MakeTilesElementwise();

inline std::vector<RoutinePtr> ElementwiseRoutines() {
  return {MakeMapElementwise(), MakeStreamElementwise(), MakeBlocksElementwise(),
          MakeTilesElementwise()};
}

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_ELEMENTWISE_ROUTINES_H_
