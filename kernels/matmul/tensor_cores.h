// What the routines for NVIDIA's tensor cores share: the host's side of tensor_core_tasks.cl.
#ifndef ROOFTUNE_KERNELS_MATMUL_TENSOR_CORES_H_
#define ROOFTUNE_KERNELS_MATMUL_TENSOR_CORES_H_

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/plan_builder.h"
#include "kernels/core/routine.h"
#include "kernels/matmul/pack.h"
#include "kernels/matmul/problem.h"

namespace rooftune {

// The operand format that the tensor cores multiply. The numbers are those of tensor_cores.cl.
enum class TensorCoreFormat {
  kF16 = 0,
  kBf16 = 1,
  kTf32 = 2,
  kSplit = 3,
  kF64 = 4,
  kF8E4M3 = 5,
  kF8E5M2 = 6,
  kI8 = 7
};

// A slice is the part of k that one instruction takes.
inline constexpr int kSliceBytes = 32;

// In the split format, each run of this many slices holds the bf16 pieces of the same values.
inline constexpr int kSplitSlices = 4;

// Fails with Unavailable for wide integers, for strict f32, and for k = 0.
absl::StatusOr<TensorCoreFormat> TensorCoreFormatOf(const MatmulProblem& problem);

// The sources that a routine's plans may use, given that of its own kernel.
std::vector<std::string_view> TensorCoreSources(std::string_view own);

// The dtype of the operands as the kernel loads them, after any packing.
DType LoadedDType(TensorCoreFormat format);

// How a product is cut into tasks: tensor_core_tasks.cl's Schedule.
struct TensorCoreSchedule {
  // With `split_k`, k is cut into as many ranges as it takes to get up to that many tasks for each
  // compute unit. The tasks then write partial results, even if there is just one range, so that
  // the variant does not depend on the sizes.
  static TensorCoreSchedule For(const MatmulProblem& problem, TensorCoreFormat format,
                                const v1::DeviceInfo& device, int tile_m, int tile_n, int slices,
                                int split_k);

  int64_t tasks() const { return tiles_m * tiles_n * batch * splits; }

  // `band` is the height, in tiles, of the bands that tasks walk along.
  Arg ToArg(int64_t band) const;

  int64_t tiles_m = 0;
  int64_t tiles_n = 0;
  int64_t batch = 0;
  int64_t steps = 0;
  int64_t steps_per_task = 0;
  int64_t splits = 0;
  bool writes_partials = false;
};

// Whether tasks write partial results, which a second launch turns into the output.
bool WritesPartials(const MatmulProblem& problem, int split_k);

// The dtype that tasks write.
DType WrittenDType(const MatmulProblem& problem, bool writes_partials);

// The settings in upper case, and the macros that tensor_core_tasks.cl needs, except slices and
// tiles.
Defines TensorCoreDefines(const MatmulProblem& problem, TensorCoreFormat format,
                          const Settings& settings, const PlacedOperand& a, const PlacedOperand& b,
                          bool writes_partials);

// Adds the main launch, which `multiply` makes given the buffer to write to, and then those that
// sum partial results or recompute non-finite ones.
void LaunchTasks(const MatmulProblem& problem, const TensorCoreSchedule& schedule,
                 PlanBuilder& plan, const std::function<Kernel(const Arg& results)>& multiply);

// Whether a kernel sums each step from zero, and adds those sums in ordinary f32 arithmetic. That
// takes up to twice the registers. See SUMS_BY_STEP in tensor_core_tasks.cl.
inline bool SumsByStep(TensorCoreFormat format) {
  return format == TensorCoreFormat::kSplit || IsFloat8(LoadedDType(format));
}

// What the kernels ask of an operand. Only 16-bit elements can be transposed as they are loaded,
// though mma.sync can pick wider ones out one at a time.
PackedForm PackedFormOf(TensorCoreFormat format, bool wgmma);

// How many slice-by-slice products a step of `slices` takes.
inline int StepProducts(TensorCoreFormat format, int slices) {
  return format == TensorCoreFormat::kSplit ? 6 : slices;
}

// The share of the roofline to expect if a compute unit takes `task_cycles` for each task.
double ExpectedEfficiency(const MatmulProblem& problem, const v1::DeviceInfo& device,
                          PackedForm form, const TensorCoreSchedule& schedule, double task_cycles);

// The few most efficient guesses.
std::vector<Guess> BestGuesses(std::vector<Guess> guesses);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_TENSOR_CORES_H_
