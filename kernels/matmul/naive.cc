#include "kernels/matmul/naive.h"

#include <algorithm>

#include "kernels/core/routine.h"
#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/matmul/naive.cl.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/routines.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {
namespace {

void LaunchNaive(const MatmulProblem& problem, int group_size, bool keep_finite, const Arg& c,
                 int64_t splits, PlanBuilder& plan) {
  constexpr int64_t kGroupsPerUnit = 64;
  const MatmulShape& shape = problem.shape();
  const int64_t elements = problem.outputs()[0].elements();
  const Defines defines =
      MatmulDefines(problem, {{"group_size", group_size}, {"keep_finite", keep_finite}});
  LaunchWithEpilogue(
      problem,
      {.program = AddMatmulProgram(problem, kMatmulNaiveCl, defines, /*run=*/1, plan),
       .name = "matmul_naive",
       .groups = std::min(CeilDiv(elements, group_size),
                          kGroupsPerUnit * plan.device().identity().compute_units()),
       .group_size = group_size,
       .args = {OperandBuffer(problem, 0), OperandArg(shape.a, shape.batch_shape),
                OperandBuffer(problem, 1), OperandArg(shape.b, shape.batch_shape), c, elements,
                splits}},
      plan);
}

// Each multiply-add waits for the one before it, and for two loads, of which one is strided.
double NaiveCycles(const MatmulProblem& problem, bool on_cpu, const MachineModel& machine) {
  const auto depth = static_cast<double>(problem.shape().k() + 8);
  const auto per_unit =
      static_cast<double>(CeilDiv(problem.outputs()[0].elements(), machine.units));
  return depth * (on_cpu ? 8 * per_unit : std::max(per_unit / 4, 100.0));
}

class NaiveMatmul final : public MatmulRoutine {
 public:
  NaiveMatmul() : MatmulRoutine("matmul_naive", {kMatmulNaiveCl}, {{"group_size", {1, 64, 256}}}) {}

 private:
  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    constexpr double kBehindAllOthers = 0.01;
    const int group_size = device.max_group_size() >= 64 ? 64 : 1;
    const MachineModel machine = MachineModel::Measured(problem, device);
    return {
        {.settings = {{"group_size", group_size}},
         .efficiency = std::min(machine.Efficiency(NaiveCycles(problem, IsCpu(device), machine)),
                                kBehindAllOthers)}};
  }

  std::optional<Settings> SpareFor(const MatmulProblem& problem,
                                   const v1::DeviceInfo& device) const override {
    return InferFor(problem, device).front().settings;
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    LaunchNaive(problem, settings.at("group_size"), /*keep_finite=*/false, Arg::Output(0),
                /*splits=*/1, plan);
    return absl::OkStatus();
  }
};

}  // namespace

std::string_view NaiveSource() { return kMatmulNaiveCl; }

void RecomputeNonFinite(const MatmulProblem& problem, PlanBuilder& plan, const Arg& sums,
                        int64_t splits) {
  LaunchNaive(problem, /*group_size=*/256, /*keep_finite=*/true, sums, splits, plan);
}

RoutinePtr MakeNaiveMatmul() { return std::make_shared<NaiveMatmul>(); }

}  // namespace rooftune
