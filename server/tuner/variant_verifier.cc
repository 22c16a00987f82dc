#include "server/tuner/variant_verifier.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "kernels/core/blueprint.h"
#include "kernels/core/failure.h"
#include "proto/status_macros.h"
#include "spdlog/spdlog.h"

namespace rooftune {
namespace {

v1::Candidate CandidateOf(const v1::LaunchPlan& plan, Alignment alignment) {
  v1::Candidate candidate;
  *candidate.mutable_problem() = plan.problem();
  *candidate.mutable_blueprint() = plan.blueprint();
  candidate.set_ignores_alignment(alignment == Alignment::kIgnore);
  return candidate;
}

}  // namespace

absl::Status VariantVerifier::VerifyInWorker(const v1::Candidate& candidate,
                                             double expected_seconds, Borrower borrower,
                                             const ShouldStop& should_stop) {
  const std::shared_ptr<Worker> worker = workers_.Borrow(borrower);
  v1::WorkerRequest request;
  *request.mutable_verify() = candidate;
  RT_ASSIGN_OR_RETURN(const v1::WorkerReply reply, worker->Call(request, should_stop));
  if (reply.needed_bytes() == 0) return absl::OkStatus();

  // No test shape reaches the variant, so the worker needs memory for a large one.
  RT_ASSIGN_OR_RETURN(const std::shared_ptr<void> reservation,
                      slot_.device().memory().Reserve(reply.needed_bytes()));
  request.set_reserved_bytes(reply.needed_bytes());
  request.set_expected_seconds(expected_seconds);
  return worker->Call(request, should_stop).status();
}

absl::Status VariantVerifier::Verify(const v1::LaunchPlan& plan, double expected_seconds,
                                     Borrower borrower, const ShouldStop& should_stop,
                                     Alignment alignment) {
  const std::string& variant = plan.variant();
  {
    const absl::MutexLock lock(&mutex_);
    while (!verifying_.insert(variant).second) {
      finished_.Wait(&mutex_);
    }
  }
  const absl::Cleanup finish = [&] {
    const absl::MutexLock lock(&mutex_);
    verifying_.erase(variant);
    finished_.SignalAll();
  };
  RT_ASSIGN_OR_RETURN(const std::optional<v1::Failure> known, verdicts_.Find(variant));
  if (known) return ToStatus(*known);

  absl::Status verdict =
      VerifyInWorker(CandidateOf(plan, alignment), expected_seconds, borrower, should_stop);
  if (IsCandidatesFault(verdict)) {
    spdlog::warn("{}: rejected {}: {}", slot_.id(), BlueprintText(plan.blueprint()),
                 absl::CHexEscape(verdict.message()));
  }
  if (verdict.ok() || IsCandidatesFault(verdict)) verdicts_.Set(variant, verdict);
  return verdict;
}

absl::Status VariantVerifier::Precompile(const v1::LaunchPlan& plan, Alignment alignment,
                                         const ShouldStop& should_stop) {
  const auto is_new = [&](const v1::Program& program) {
    return slot_.device().programs().NeedsCompile(program);
  };
  if (std::ranges::none_of(plan.programs(), is_new)) return absl::OkStatus();
  v1::WorkerRequest request;
  *request.mutable_compile() = CandidateOf(plan, alignment);
  return workers_.Borrow(Borrower::kClientCall)->Call(request, should_stop).status();
}

}  // namespace rooftune
