#include "server/compute/kernel_cache.h"

#include <utility>

#include "kernels/catalog/problems.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr double kUntimedEfficiency = 0.5;

}  // namespace

absl::StatusOr<ReadyKernel> KernelCache::Make(Station& station, Device& device,
                                              const v1::Problem& problem, Lookup lookup) const {
  ReadyKernel kernel;
  RT_ASSIGN_OR_RETURN(kernel.problem, ProblemFromProto(problem));
  RT_ASSIGN_OR_RETURN(const double least_seconds, tuner_.Admit(station, *kernel.problem));
  lookup.verified = true;
  RT_ASSIGN_OR_RETURN(kernel.selection, tuner_.Select(station, kernel.problem, lookup));
  v1::Choice& choice = kernel.selection.choice;
  RT_RETURN_IF_ERROR(station.Precompile(choice.plan(), lookup.should_stop));
  RT_ASSIGN_OR_RETURN(kernel.executable,
                      Executable::Load(device.programs(), std::move(*choice.mutable_plan())));
  choice.clear_plan();
  kernel.expected_seconds =
      least_seconds / (choice.efficiency() > 0 ? choice.efficiency() : kUntimedEfficiency);
  return kernel;
}

absl::StatusOr<std::shared_ptr<const ReadyKernel>> KernelCache::Get(Station& station,
                                                                    Device& device,
                                                                    const v1::Problem& problem,
                                                                    const Lookup& lookup) {
  Signature signature(&device, lookup.policy, lookup.forced_kernel, problem.SerializeAsString());
  RT_ASSIGN_OR_RETURN(std::shared_ptr<const ReadyKernel> kernel,
                      ready_.Get(station.ledger(), std::move(signature),
                                 [&] { return Make(station, device, problem, lookup); }));
  tuner_.NoteUse(station, kernel->problem, kernel->selection, lookup.policy);
  return kernel;
}

}  // namespace rooftune
