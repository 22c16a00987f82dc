// What the routines for NVIDIA's matrix units share: the host's side of unit_tasks.cl.
#ifndef ROOFTUNE_KERNELS_MATMUL_UNITS_H_
#define ROOFTUNE_KERNELS_MATMUL_UNITS_H_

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

// What the units multiply. The numbers are those of units.cl.
enum class UnitFormat { kF16 = 0, kBf16 = 1, kTf32 = 2, kSplit = 3, kF64 = 4 };

// One instruction takes this much of k.
inline constexpr int kSliceBytes = 32;

// In the split format, each run of so many slices holds pieces of the same values.
inline constexpr int kSplitSlices = 4;

// Fails with Unavailable for integers, for strict f32, and for k = 0.
absl::StatusOr<UnitFormat> UnitFormatOf(const MatmulProblem& problem);

// All that a routine's plans may use, given the source of its own kernel.
std::vector<std::string_view> UnitSources(std::string_view own);

// Of the operands as a kernel loads them.
DType LoadedDType(UnitFormat format);

// How a product is cut into tasks: unit_tasks.cl's Schedule.
struct UnitSchedule {
  // With `split_k`, k is cut into as many ranges as it takes to get up to that many tasks for each
  // compute unit. The tasks then write partial results, even if there is just one range, so that
  // the variant does not depend on the sizes.
  static UnitSchedule For(const MatmulProblem& problem, UnitFormat format,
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

// The dtype that tasks write.
DType WrittenDType(const MatmulProblem& problem, bool writes_partials);

// The settings in upper case, and the macros that unit_tasks.cl needs, but for slices and tiles.
Defines UnitDefines(const MatmulProblem& problem, UnitFormat format, const Settings& settings,
                    const PlacedOperand& a, const PlacedOperand& b, bool writes_partials);

// Adds the launch that `multiply` makes for a buffer to write to, and any that must follow it.
void LaunchTasks(const MatmulProblem& problem, const UnitSchedule& schedule, PlanBuilder& plan,
                 const std::function<Kernel(const Arg& results)>& multiply);

// The products of slices in a step of `slices`.
inline int StepProducts(UnitFormat format, int slices) {
  return format == UnitFormat::kSplit ? 6 : slices;
}

// The share of the roofline to expect if a compute unit takes `task_cycles` for each task.
double ExpectedEfficiency(const MatmulProblem& problem, const v1::DeviceInfo& device,
                          PackedForm form, const UnitSchedule& schedule, double task_cycles);

// The few most efficient guesses.
std::vector<Guess> BestGuesses(std::vector<Guess> guesses);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_UNITS_H_
