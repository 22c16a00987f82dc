#include "server/compute/kernel_cache.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/catalog/problems.h"
#include "proto/status_macros.h"

namespace rooftune {

absl::StatusOr<ReadyKernel> KernelCache::Make(Station& station, const v1::Problem& problem,
                                              Lookup lookup) const {
  ReadyKernel kernel;
  RT_ASSIGN_OR_RETURN(kernel.problem, ProblemFromProto(problem));
  if (const double least = station.Bound(*kernel.problem).seconds();
      least > max_operation_seconds_) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "%s would take at least %.0f s on %s, and the limit is %g s", kernel.problem->Text(), least,
        station.device().id(), max_operation_seconds_));
  }
  RT_RETURN_IF_ERROR(CheckFitsDevice(station.device(), *kernel.problem));
  lookup.verified = true;
  RT_ASSIGN_OR_RETURN(kernel.selection, tuner_.Select(station, kernel.problem, lookup));
  v1::Choice& choice = kernel.selection.choice;
  RT_ASSIGN_OR_RETURN(kernel.executable, Executable::Load(station.device().programs(),
                                                          std::move(*choice.mutable_plan())));
  choice.clear_plan();
  return kernel;
}

absl::StatusOr<std::shared_ptr<const ReadyKernel>> KernelCache::Get(Station& station,
                                                                    const v1::Problem& problem,
                                                                    const Lookup& lookup) {
  Signature signature(lookup.policy, lookup.forced_kernel, problem.SerializeAsString());
  RT_ASSIGN_OR_RETURN(std::shared_ptr<const ReadyKernel> kernel,
                      ready_.Get(station.ledger(), std::move(signature),
                                 [&] { return Make(station, problem, lookup); }));
  tuner_.NoteUse(station, kernel->problem, kernel->selection, lookup.policy);
  return kernel;
}

}  // namespace rooftune
