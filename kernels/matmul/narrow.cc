#include "kernels/matmul/narrow.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/matmul/operands.h"
#include "kernels/matmul/split_k.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {

OrientedProduct::OrientedProduct(const MatmulShape& shape, bool transposed)
    : shape(shape),
      transposed(transposed),
      rows(transposed ? shape.b : shape.a),
      columns(transposed ? shape.a : shape.b),
      row_stride(transposed ? 1 : shape.n()),
      column_stride(transposed ? shape.n() : 1) {}

std::vector<Arg> OrientedProduct::Args(const Arg& results, const Arg& grid) const {
  return {Arg::Input(transposed ? 1 : 0),
          OperandArg(rows, shape.batch_shape),
          Arg::Input(transposed ? 0 : 1),
          OperandArg(columns, shape.batch_shape),
          results,
          grid};
}

int64_t CountNarrowTasks(const OrientedProduct& product, const NarrowTask& task) {
  return product.shape.batch() * CeilDiv(product.rows.outer, task.rows) *
         CeilDiv(product.columns.outer, task.columns);
}

void LaunchNarrow(const MatmulProblem& problem, const NarrowTask& task, Kernel kernel,
                  PlanBuilder& plan) {
  const OrientedProduct product = OrientedProduct::Narrow(problem.shape());
  const int64_t tasks = CountNarrowTasks(product, task);
  const int64_t depth = std::max<int64_t>(problem.shape().k(), 1);
  const int64_t wanted_parts = std::max<int64_t>(task.wanted_groups / tasks, 1);
  const int64_t task_depth = RoundUp(CeilDiv(depth, wanted_parts), task.depth_step);
  const int64_t parts = CeilDiv(depth, task_depth);

  const bool splits = task.wanted_groups > 0;
  const Arg results = splits ? AddPartials(problem, parts, plan) : Arg::Output(0);
  kernel.groups = tasks * parts;
  kernel.args = product.Args(
      results, Arg::Indices(std::array{task.columns, task_depth, product.row_stride,
                                       product.column_stride, problem.shape().batch()}));
  plan.Launch(std::move(kernel));
  if (splits) SumPartials(problem, results, parts, plan);
}

}  // namespace rooftune
