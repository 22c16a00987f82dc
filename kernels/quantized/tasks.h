// The host's side of tasks.cl.
#ifndef ROOFTUNE_KERNELS_QUANTIZED_TASKS_H_
#define ROOFTUNE_KERNELS_QUANTIZED_TASKS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/pack.h"

namespace rooftune {

class QuantizedTasks {
 public:
  struct Size {
    int rows;
    int columns;
    int step_depth;
  };

  // Unless `split_k` is 0, k is cut to give up to that many tasks for each compute unit. The tasks
  // then write partial results, even if k stays whole, so that the variant does not depend on
  // sizes. `problem` must outlive it.
  QuantizedTasks(const MatmulProblem& problem, const v1::DeviceInfo& device, Size size,
                 int split_k);

  int64_t splits() const { return splits_; }
  int64_t count() const { return row_blocks_ * column_blocks_ * splits_; }

  // The share of the roofline to expect, if a compute unit with enough groups to hide its latencies
  // takes `step_cycles` for each step. A step of one group alone takes at least `latency_cycles`.
  double Efficiency(const MachineModel& machine, const GroupNeeds& needs, double step_cycles,
                    double latency_cycles) const;

  struct Program {
    std::string_view source;
    const char* kernel;
    Defines defines;  // Of MatmulDefines, and the kernel's own.
    const char* ptx_target = "";
    std::vector<Arg> more_args = {};  // After those that all the kernels take.
    std::vector<v1::TensorMap> tensor_maps = {};
  };

  // Adds the kernel's launch, and the one that sums partial results.
  void Launch(const Program& program, const GroupNeeds& needs, const PlacedOperand& activations,
              PlanBuilder& plan) const;

 private:
  const MatmulProblem& problem_;
  bool writes_partials_;
  int64_t row_blocks_;
  int64_t column_blocks_;
  int64_t steps_;
  int64_t steps_per_task_ = 0;
  int64_t splits_ = 1;
};

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_QUANTIZED_TASKS_H_
