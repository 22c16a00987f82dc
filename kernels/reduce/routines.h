// The reduce routines. Each is described at the head of its .cl file.
#ifndef ROOFTUNE_KERNELS_REDUCE_ROUTINES_H_
#define ROOFTUNE_KERNELS_REDUCE_ROUTINES_H_

#include <vector>

#include "kernels/core/routine.h"

namespace rooftune {

// Which way a kernel's vectors lie: along one fold, or across neighbouring folds.
enum class Orientation { kRows, kColumns };

RoutinePtr MakeNaiveReduce();
RoutinePtr MakeItemsReduce();
RoutinePtr MakeShortReduce();
RoutinePtr MakeTeamsReduce(Orientation orientation);
RoutinePtr MakeSimdReduce(Orientation orientation);

inline std::vector<RoutinePtr> ReduceRoutines() {
  return {
      MakeNaiveReduce(),
      MakeItemsReduce(),
      MakeShortReduce(),
      MakeTeamsReduce(Orientation::kRows),
      MakeTeamsReduce(Orientation::kColumns),
      MakeSimdReduce(Orientation::kRows),
      MakeSimdReduce(Orientation::kColumns),
  };
}

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_REDUCE_ROUTINES_H_
