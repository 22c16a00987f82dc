#include "server/compute/kernel_cache.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/catalog/problems.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr size_t kMaxReadyKernels = 4096;

}  // namespace

absl::StatusOr<std::shared_ptr<const ReadyKernel>> KernelCache::Make(Station& station,
                                                                     const v1::Problem& problem,
                                                                     Lookup lookup) const {
  auto kernel = std::make_shared<ReadyKernel>();
  kernel->generation = station.ledger().generation();
  RT_ASSIGN_OR_RETURN(kernel->problem, ProblemFromProto(problem));
  if (const double least = station.Bound(*kernel->problem).seconds();
      least > max_operation_seconds_) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "%s would take at least %.0f s on %s, and the limit is %g s", kernel->problem->Text(),
        least, station.device().id(), max_operation_seconds_));
  }
  RT_RETURN_IF_ERROR(CheckFitsDevice(station.device(), *kernel->problem));
  lookup.verified = true;
  RT_ASSIGN_OR_RETURN(kernel->selection, tuner_.Select(station, kernel->problem, lookup));
  v1::Choice& choice = kernel->selection.choice;
  RT_ASSIGN_OR_RETURN(kernel->executable, Executable::Load(station.device().programs(),
                                                           std::move(*choice.mutable_plan())));
  choice.clear_plan();
  return kernel;
}

absl::StatusOr<std::shared_ptr<const ReadyKernel>> KernelCache::Get(Station& station,
                                                                    const v1::Problem& problem,
                                                                    const Lookup& lookup) {
  const Signature signature(&station, lookup.policy, lookup.forced_kernel,
                            problem.SerializeAsString());
  std::shared_ptr<const ReadyKernel> kernel;
  {
    const absl::MutexLock lock(&mutex_);
    if (const auto found = ready_.find(signature); found != ready_.end()) kernel = found->second;
  }
  if (kernel == nullptr || kernel->generation != station.ledger().generation()) {
    RT_ASSIGN_OR_RETURN(kernel, Make(station, problem, lookup));
    const absl::MutexLock lock(&mutex_);
    if (ready_.size() >= kMaxReadyKernels) ready_.clear();
    ready_[signature] = kernel;
  }
  tuner_.NoteUse(station, kernel->problem, kernel->selection, lookup.policy);
  return kernel;
}

}  // namespace rooftune
