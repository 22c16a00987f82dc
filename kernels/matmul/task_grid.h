// The host's side of task_grid.cl.
#ifndef ROOFTUNE_KERNELS_MATMUL_TASK_GRID_H_
#define ROOFTUNE_KERNELS_MATMUL_TASK_GRID_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>

#include "kernels/core/plan_builder.h"
#include "kernels/matmul/problem.h"

namespace rooftune {

// The most that one group takes along each axis.
struct TaskSize {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
};

// How a product is cut into groups.
struct TaskCut {
  TaskSize task;
  double cycles = std::numeric_limits<double>::infinity();  // An estimate for all of them.
};

// A product seen either as it is or transposed: C' = B' x A'. The problem must outlive it.
class OrientedProduct {
 public:
  OrientedProduct(const MatmulProblem& problem, bool transposed)
      : problem_(problem), transposed_(transposed) {}

  // With the narrower operand as its rows.
  static OrientedProduct Narrow(const MatmulProblem& problem) {
    return {problem, problem.shape().n() < problem.shape().m()};
  }

  const MatmulProblem& problem() const { return problem_; }
  bool transposed() const { return transposed_; }
  const MatmulOperand& rows() const { return transposed_ ? shape().b : shape().a; }
  const MatmulOperand& columns() const { return transposed_ ? shape().a : shape().b; }

  // k, or 1 if that is 0, since tasks must still write the zeros.
  int64_t depth() const { return std::max<int64_t>(shape().k(), 1); }

  // The tasks that cover the output once, and the parts that k is split into.
  int64_t CountTiles(const TaskSize& size) const;
  int64_t CountParts(const TaskSize& size) const;

  // The depth, a multiple of `step`, that cuts k into at most `parts`.
  int64_t DepthOfParts(int64_t parts, int64_t step) const;

  // Adds a program for Launch. Without a `second_stage` it has the problem's epilogue, which it
  // applies `run` elements at a time.
  int AddProgram(std::string_view source, Defines defines, bool second_stage, int run,
                 PlanBuilder& plan) const;

  // Launches `kernel` with a group for each task. Before its own arguments come the buffer and
  // `Operand` of the rows, those of the columns, the results, and the `TaskGrid`. With a
  // `second_stage`, the results are partial ones, which are then summed. Without one, the tasks
  // must span k.
  void Launch(Kernel kernel, const TaskSize& size, bool second_stage, PlanBuilder& plan) const;

 private:
  const MatmulShape& shape() const { return problem_.shape(); }

  const MatmulProblem& problem_;
  bool transposed_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_TASK_GRID_H_
