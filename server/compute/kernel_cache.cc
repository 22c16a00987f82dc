#include "server/compute/kernel_cache.h"

#include <utility>

#include "kernels/catalog/problems.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr double kUntimedEfficiency = 0.5;

}  // namespace

absl::StatusOr<ReadyKernel> KernelCache::Make(v1::Problem problem, std::span<const Tensor> inputs,
                                              Lookup lookup) const {
  Station& station = *inputs[0].station;
  for (const Tensor& input : inputs) {
    *problem.add_inputs() = input.layout.ToProto();
  }
  ReadyKernel kernel;
  RT_ASSIGN_OR_RETURN(kernel.problem, ProblemFromProto(problem));
  RT_ASSIGN_OR_RETURN(const double least_seconds, tuner_.Admit(station, *kernel.problem));
  lookup.verified = true;
  RT_ASSIGN_OR_RETURN(kernel.selection, tuner_.Select(station, kernel.problem, lookup));
  v1::Choice& choice = kernel.selection.choice;
  RT_RETURN_IF_ERROR(station.Precompile(choice.plan(), lookup.should_stop));
  RT_ASSIGN_OR_RETURN(kernel.executable, Executable::Load(inputs[0].device().programs(),
                                                          std::move(*choice.mutable_plan())));
  choice.clear_plan();
  kernel.expected_seconds =
      least_seconds / (choice.efficiency() > 0 ? choice.efficiency() : kUntimedEfficiency);
  return kernel;
}

absl::StatusOr<std::shared_ptr<const ReadyKernel>> KernelCache::Get(const v1::Problem& operation,
                                                                    std::span<const Tensor> inputs,
                                                                    const Lookup& lookup) {
  Station& station = *inputs[0].station;
  Signature signature(inputs[0].owner, lookup.policy, lookup.forced_kernel,
                      operation.SerializeAsString(), {});
  for (const Tensor& input : inputs) {
    std::get<4>(signature).push_back(input.layout);
  }
  RT_ASSIGN_OR_RETURN(std::shared_ptr<const ReadyKernel> kernel,
                      ready_.Get(station.ledger(), std::move(signature),
                                 [&] { return Make(operation, inputs, lookup); }));
  tuner_.NoteUse(station, kernel->problem, kernel->selection, lookup.policy);
  return kernel;
}

}  // namespace rooftune
