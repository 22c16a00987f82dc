#include "kernels/attention/tasks.h"

#include <algorithm>
#include <utility>

#include "kernels/attention/merge.cl.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {
namespace {

// Of one row's partial result, in units of four floats, without its maximum and total.
int PartialQuads(const AttentionGeometry& geometry) {
  return static_cast<int>(CeilDiv(geometry.value_size, 4));
}

void LaunchMerge(const AttentionProblem& problem, const Arg& partials, int64_t splits,
                 PlanBuilder& plan) {
  constexpr int kPartialBytes = 32;
  const AttentionGeometry& geometry = problem.geometry();
  const int quads = PartialQuads(geometry);
  const int parts =
      IsCpu(plan.device()) ? 1 : std::clamp(plan.device().max_group_size() / quads, 1, 4);
  // The merge is the same whatever the mask and causality.
  const Defines defines = Defines({{"head_size", 1},
                                   {"value_size", static_cast<int>(geometry.value_size)},
                                   {"causal", 0},
                                   {"has_counts", 0},
                                   {"split_keys", 1},
                                   {"parts", parts}})
                              .SetDType("IN", problem.dtype())
                              .SetDType("MASK_DTYPE", kBool)
                              .SetDType("COUNT_DTYPE", kI32);
  plan.Launch({.program = plan.AddProgram(kAttentionMergeCl, defines),
               .name = "attention_merge",
               .groups = geometry.kv_heads() * geometry.rows(),
               .group_size = quads * parts,
               .local_memory_bytes = int64_t{quads} * parts * kPartialBytes,
               .args = {partials, Arg::Output(0), geometry.ToArg(), splits}});
}

}  // namespace

std::vector<Arg> AttentionOperands::Args(const AttentionProblem& problem,
                                         const std::vector<Arg>& rest) const {
  const int last = static_cast<int>(problem.inputs().size()) - 1;
  std::vector<Arg> args(buffers.begin(), buffers.end());
  args.push_back(Arg::Input(problem.mask() != nullptr ? 3 : 0));
  args.push_back(Arg::Input(problem.key_counts() != nullptr ? last : 0));
  args.push_back(geometry.ToArg());
  args.insert(args.end(), rest.begin(), rest.end());
  return args;
}

Defines AttentionDefines(const AttentionProblem& problem, const Settings& macros) {
  const AttentionGeometry& geometry = problem.geometry();
  const Layout* const mask = problem.mask();
  const Layout* const counts = problem.key_counts();
  const DType mask_dtype = mask != nullptr ? mask->dtype : kBool;
  const char* const mask_kind = mask_dtype == kBool ? "MASK_BOOL" : "MASK_ADDITIVE";
  return Defines(macros)
      .SetDType("IN", problem.dtype())
      .Set("HEAD_SIZE", geometry.head_size)
      .Set("VALUE_SIZE", geometry.value_size)
      .Set("CAUSAL", static_cast<int64_t>(geometry.causality))
      .Set("MASK", mask != nullptr ? mask_kind : "MASK_NONE")
      .SetDType("MASK_DTYPE", mask_dtype)
      .Set("MASK_PER_ROW", geometry.mask_per_row() ? 1 : 0)
      .Set("HAS_COUNTS", counts != nullptr ? 1 : 0)
      .SetDType("COUNT_DTYPE", counts != nullptr ? counts->dtype : kI32);
}

AttentionTasks AttentionTasks::For(const AttentionGeometry& geometry, const v1::DeviceInfo& device,
                                   int tile_rows, int step_keys, int split_keys) {
  AttentionTasks tasks = {.row_tiles = CeilDiv(geometry.rows(), tile_rows),
                          .writes_partials = split_keys > 0};
  const int64_t tiles = geometry.kv_heads() * tasks.row_tiles;
  const int64_t keys = geometry.VisibleEnd(geometry.keys, geometry.queries - 1);
  const int64_t steps = std::max<int64_t>(CeilDiv(keys, step_keys), 1);
  const int64_t wanted = int64_t{split_keys} * device.identity().compute_units() / tiles;
  const int64_t longest = CeilDiv(steps, std::max<int64_t>(wanted, 1));
  tasks.splits = CeilDiv(steps, longest);
  tasks.count = tiles * tasks.splits;
  // Under a causal mask, a tile goes as far as its last row.
  const double diagonal = (tile_rows / static_cast<double>(geometry.group) + step_keys) / 2;
  const double share = (geometry.MeanVisibleKeys() + diagonal) / (static_cast<double>(keys) + 1);
  const bool several_waves = tasks.count > device.identity().compute_units();
  tasks.mean_steps = static_cast<double>(longest) * (several_waves ? std::min(share, 1.0) : 1);
  return tasks;
}

void AttentionTasks::Launch(const AttentionProblem& problem, const AttentionOperands& operands,
                            Kernel kernel, PlanBuilder& plan) const {
  const AttentionGeometry& geometry = problem.geometry();
  Arg results = Arg::Output(0);
  if (writes_partials) {
    const int64_t partials = geometry.kv_heads() * geometry.rows() * splits;
    results = plan.AddScratch(kF32, partials * 4 * (PartialQuads(geometry) + 1));
  }
  kernel.args.insert(kernel.args.begin(), {results, Arg::Indices(std::array{row_tiles, splits}),
                                           Arg::Constant(problem.scale())});
  kernel.args = operands.Args(problem, kernel.args);
  kernel.groups = count;
  plan.Launch(std::move(kernel));
  if (writes_partials) LaunchMerge(problem, results, splits, plan);
}

std::string_view AttentionMergeSource() { return kAttentionMergeCl; }

double AttentionEfficiency(const AttentionProblem& problem, const v1::DeviceInfo& device,
                           const AttentionTasks& tasks, double task_cycles) {
  const int units = std::max(device.identity().compute_units(), 1);
  const bool has_tensor_cores = device.compute_capability() >= 80 && IsHalf(problem.dtype());
  const double gpu_peak = has_tensor_cores ? 4096 : 256;
  const double peak = units * (IsCpu(device) ? device.simd_bytes() : gpu_peak);
  const double bandwidth = units * (IsCpu(device) ? 6.0 : 13.0);
  const double launch = IsCpu(device) ? 30000 : 4000;

  const Cost cost = problem.cost();
  const double memory = cost.bytes() / bandwidth;
  const double busy = static_cast<double>(CeilDiv(tasks.count, units)) * task_cycles;
  double cycles = launch + std::max(busy, memory) + 0.1 * std::min(busy, memory);
  if (tasks.writes_partials) {
    const double partial_bytes = cost.bytes_written * 8 / SizeOf(problem.dtype());
    cycles += launch + partial_bytes * static_cast<double>(tasks.splits) / bandwidth;
  }
  return (launch + std::max(cost.operations / peak, memory)) / cycles;
}

}  // namespace rooftune
