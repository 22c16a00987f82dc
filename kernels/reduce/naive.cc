#include <algorithm>

#include "kernels/reduce/naive.cl.h"
#include "kernels/reduce/routines.h"
#include "kernels/reduce/stages.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

class NaiveReduce final : public RoutineFor<ReduceProblem> {
 public:
  NaiveReduce() : RoutineFor("reduce_naive", {kReduceNaiveCl}, {}) {}

 private:
  std::vector<Guess> InferFor(const ReduceProblem& /*problem*/,
                              const v1::DeviceInfo& /*device*/) const override {
    return {{.settings = {}, .efficiency = 0.001}};
  }

  absl::Status PlanFor(const ReduceProblem& problem, const Settings& /*settings*/,
                       PlanBuilder& plan) const override {
    RT_ASSIGN_OR_RETURN(const ReduceStages stages, ReduceStages::For(problem, plan.device()));
    const int group_size = plan.device().max_group_size() >= 64 ? 64 : 1;
    const int64_t most_groups = int64_t{64} * plan.device().identity().compute_units();
    stages.Launch(kReduceNaiveCl, Defines(),
                  {.name = "reduce_naive",
                   .groups = std::min(CeilDiv(stages.shape().count(), group_size), most_groups),
                   .group_size = group_size},
                  1, plan);
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeNaiveReduce() { return std::make_shared<NaiveReduce>(); }

}  // namespace rooftune
