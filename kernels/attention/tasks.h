// What all attention routines share: the host's side of geometry.cl, tasks.cl and merge.cl.
#ifndef ROOFTUNE_KERNELS_ATTENTION_TASKS_H_
#define ROOFTUNE_KERNELS_ATTENTION_TASKS_H_

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/attention/problem.h"
#include "kernels/core/plan_builder.h"
#include "kernels/core/routine.h"

namespace rooftune {

// q, k and v as a kernel reads them: the problem's inputs, or packed copies.
struct AttentionOperands {
  explicit AttentionOperands(const AttentionProblem& problem) : geometry(problem.geometry()) {}

  // The arguments for geometry.cl's ATTENTION_INPUTS, followed by `rest`.
  std::vector<Arg> Args(const AttentionProblem& problem, const std::vector<Arg>& rest) const;

  std::array<Arg, 3> buffers = {Arg::Input(0), Arg::Input(1), Arg::Input(2)};
  AttentionGeometry geometry;
};

// `macros` in upper case, and those that geometry.cl needs.
Defines AttentionDefines(const AttentionProblem& problem, const Settings& macros);

// How a problem is cut into tasks: tasks.cl's TaskGrid.
struct AttentionTasks {
  // With `split_keys`, the keys are cut into as many ranges as it takes to get up to that many
  // tasks for each compute unit. The tasks then write partial results, even if there is just one
  // range, so that the variant does not depend on the lengths.
  static AttentionTasks For(const AttentionGeometry& geometry, const v1::DeviceInfo& device,
                            int tile_rows, int step_keys, int split_keys);

  // Adds the launch of `kernel`, and the merge if the keys are split. The kernel's parameters are
  // ATTENTION_INPUTS, the results, a TaskGrid, the scale, and then those of `kernel.args`. This
  // adds the other arguments, and sets the groups.
  void Launch(const AttentionProblem& problem, const AttentionOperands& operands, Kernel kernel,
              PlanBuilder& plan) const;

  int64_t count = 0;
  int64_t row_tiles = 0;
  int64_t splits = 1;
  double mean_steps = 0;  // Of a task.
  bool writes_partials = false;
};

// The source of the merge, which is among the sources of each routine that uses AttentionTasks.
std::string_view AttentionMergeSource();

// The share of the roofline to expect if each compute unit takes `task_cycles` for each of its
// tasks. This only ranks guesses.
double AttentionEfficiency(const AttentionProblem& problem, const v1::DeviceInfo& device,
                           const AttentionTasks& tasks, double task_cycles);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_ATTENTION_TASKS_H_
