// The host's side of narrow.cl.
#ifndef ROOFTUNE_KERNELS_MATMUL_NARROW_H_
#define ROOFTUNE_KERNELS_MATMUL_NARROW_H_

#include <cstdint>

#include "kernels/core/plan_builder.h"
#include "kernels/matmul/problem.h"

namespace rooftune {

// A product seen either as it is or transposed: C' = B' x A'.
struct OrientedProduct {
  OrientedProduct(const MatmulShape& shape, bool transposed);

  // With the narrower operand as its rows.
  static OrientedProduct Narrow(const MatmulShape& shape) { return {shape, shape.n() < shape.m()}; }

  // The buffer and `Operand` of the rows, then those of the columns, then `results` and `grid`.
  std::vector<Arg> Args(const Arg& results, const Arg& grid) const;

  const MatmulShape& shape;
  bool transposed;
  const MatmulOperand& rows;
  const MatmulOperand& columns;
  int64_t row_stride;  // In C, like the next.
  int64_t column_stride;
};

// What one group of a narrow kernel takes.
struct NarrowTask {
  int rows = 1;
  int64_t columns = 1;
  // How many groups to aim for by splitting k, in multiples of `depth_step`. With 0, k stays whole
  // and the kernel writes the output itself.
  int64_t wanted_groups = 0;
  int64_t depth_step = 1;
};

// The groups that it takes without splitting k.
int64_t CountNarrowTasks(const OrientedProduct& product, const NarrowTask& task);

// Completes `kernel` with its groups and arguments and launches it, and SumPartials if the task
// splits k. The program's SPLIT_K must say whether it does.
void LaunchNarrow(const MatmulProblem& problem, const NarrowTask& task, Kernel kernel,
                  PlanBuilder& plan);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_NARROW_H_
