#include "kernels/quantized/tasks.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/matmul/early_start.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/split_k.h"
#include "kernels/quantized/routines.h"
#include "kernels/quantized/weights.h"

namespace rooftune {

QuantizedTasks::QuantizedTasks(const MatmulProblem& problem, const v1::DeviceInfo& device,
                               Size size, int split_k)
    : problem_(problem),
      writes_partials_(split_k > 0),
      row_blocks_(CeilDiv(ActivationRows(problem), size.rows)),
      column_blocks_(CeilDiv(problem.shape().n(), size.columns)),
      steps_(CeilDiv(problem.shape().k(), size.step_depth)) {
  const int64_t wanted = int64_t{split_k} * device.identity().compute_units() / count();
  steps_per_task_ = CeilDiv(steps_, std::max<int64_t>(wanted, 1));
  splits_ = CeilDiv(steps_, steps_per_task_);
}

double QuantizedTasks::Efficiency(const MachineModel& machine, const GroupNeeds& needs,
                                  double step_cycles, double latency_cycles) const {
  constexpr double kStartCycles = 2000;
  const int64_t per_unit = CeilDiv(count(), machine.units);
  const auto waves = static_cast<double>(CeilDiv(per_unit, needs.ResidentGroups()));
  const double step = static_cast<double>(per_unit) * step_cycles;
  const double waiting = waves * latency_cycles;
  const double cycles =
      waves * kStartCycles + static_cast<double>(steps_per_task_) *
                                 (std::max(step, waiting) + std::min(step, waiting) / 4);
  const int64_t partials = splits_ * problem_.outputs()[0].elements();
  return machine.Efficiency(cycles, writes_partials_ ? machine.SplitCycles(partials) : 0);
}

void QuantizedTasks::Launch(const Program& program, const GroupNeeds& needs,
                            const PlacedOperand& activations, PlanBuilder& plan) const {
  const WeightFormat weights = WeightsOf(problem_);
  Defines defines = WithWeightDefines(program.defines, weights);
  if (writes_partials_) defines.SetDType("OUT", kF32);
  const Arg results = writes_partials_ ? AddPartials(problem_, splits_, plan) : Arg::Output(0);
  Kernel kernel = {
      .program = AddMatmulProgram(problem_, program.source, std::move(defines),
                                  writes_partials_ ? kWritesPartials : 4, plan, program.ptx_target),
      .name = program.kernel,
      .groups = count(),
      .group_size = needs.size,
      .local_memory_bytes = needs.local_bytes,
      .args = {activations.data, OperandArg(activations.operand, problem_.shape().batch_shape),
               OperandBuffer(problem_, 1), WeightsArg(weights), results,
               Arg::Indices(std::array{ActivationRows(problem_), weights.rows, row_blocks_,
                                       column_blocks_, steps_, steps_per_task_}),
               PrefetchArg(0, weights.tiles() * weights.tile_bytes(), count(), plan.device())},
      .tensor_maps = program.tensor_maps};
  kernel.args.insert(kernel.args.end(), program.more_args.begin(), program.more_args.end());
  if (writes_partials_) {
    plan.Launch(std::move(kernel));
    SumPartials(problem_, results, splits_, plan);
  } else {
    LaunchWithEpilogue(problem_, std::move(kernel), plan);
  }
}

}  // namespace rooftune
