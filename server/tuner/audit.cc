#include "server/tuner/audit.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "kernels/catalog/problems.h"
#include "kernels/core/failure.h"
#include "kernels/probe/roofline.h"
#include "proto/status_macros.h"
#include "server/tuner/proving_ground.h"

namespace rooftune {
namespace {

constexpr int kEnoughWitnesses = 3;
constexpr size_t kMaxRefusals = 4;
constexpr size_t kMaxReasonBytes = 300;

absl::Status ReasonToRefuse(Station& station, const v1::Record& record) {
  const v1::Trial& winner = record.finalists(0);
  if (!IsCurrent(station.catalog(), winner)) {
    return Unavailable("this release does not have that routine, or has another source for it");
  }
  RT_ASSIGN_OR_RETURN(const ProblemPtr problem, ParseProblem(record.problem()));
  RT_ASSIGN_OR_RETURN(const v1::LaunchPlan plan, station.Prepare(*problem, winner.blueprint()));
  RT_ASSIGN_OR_RETURN(const auto verdict, station.ledger().Verdict(plan.variant()));
  return ToStatus(verdict.value_or(v1::Failure()));
}

}  // namespace

bool WantsWitness(const Station& station, const v1::Record& shared) {
  return shared.witnesses_size() < kEnoughWitnesses &&
         std::ranges::count(shared.witnesses(), station.ledger().store().id()) == 0;
}

bool IsPlausible(const Station& station, const v1::Record& shared) {
  const absl::StatusOr<ProblemPtr> timed = ParseProblem(shared.problem());
  return timed.ok() &&
         station.Bound(**timed).seconds() <= kImplausibleEfficiency * shared.finalists(0).seconds();
}

absl::StatusOr<bool> Audit(Station& station, const v1::Record& shared, const Evidence& evidence,
                           const ShouldStop& should_stop) {
  RT_ASSIGN_OR_RETURN(const ProblemPtr problem, ParseProblem(shared.problem()));
  std::vector<v1::Blueprint> entrants;
  for (const v1::Trial& finalist : shared.finalists()) {
    if (!evidence.Bans(finalist.blueprint())) entrants.push_back(finalist.blueprint());
  }
  ProvingGround ground(station, should_stop);
  RT_ASSIGN_OR_RETURN(const std::vector<v1::Trial> checks, ground.Check(*problem, entrants));
  if (checks.empty() || checks[0].has_failure()) return false;
  entrants.clear();
  for (const v1::Trial& check : checks) {
    if (!check.has_failure()) entrants.push_back(check.blueprint());
  }
  RT_ASSIGN_OR_RETURN(std::vector<v1::Trial> timed, ground.Race(*problem, entrants));
  std::ranges::sort(timed, {}, &v1::Trial::seconds);

  v1::Record seen = shared;
  seen.clear_witnesses();
  seen.clear_trials();
  seen.clear_tuning_seconds();
  seen.mutable_finalists()->Assign(timed.begin(), timed.end());
  *seen.mutable_bound() = station.Bound(*problem);
  RT_RETURN_IF_ERROR(station.ledger().AddObservation(std::move(seen)));
  return true;
}

std::vector<v1::Trial> RefusedWinners(Station& station, const Evidence& evidence) {
  std::vector<v1::Trial> refused;
  std::set<std::string> seen;
  for (const v1::Entry& entry : LiveEntries(evidence.entries)) {
    if (!entry.has_observation() || entry.author() == station.ledger().store().id()) continue;
    const v1::Trial& winner = entry.observation().finalists(0);
    const std::string kernel_id = BlueprintText(winner.blueprint());
    const absl::Status reason = ReasonToRefuse(station, entry.observation());
    if (!IsCandidatesFault(reason) || !seen.insert(kernel_id).second) continue;

    const std::string cause = absl::CHexEscape(reason.message().substr(0, kMaxReasonBytes));
    spdlog::warn("{}: refused {} from node {}: {}", station.device().id(), kernel_id,
                 entry.author(), cause);
    // What another node sent may be large, and this one's own entry must stay valid.
    if (refused.size() == kMaxRefusals || winner.ByteSizeLong() > 2 * kMaxReasonBytes) continue;
    v1::Trial& report = refused.emplace_back();
    *report.mutable_blueprint() = winner.blueprint();
    report.set_routine_hash(winner.routine_hash());
    *report.mutable_failure() = ToFailure(Failed(FailureKindOf(reason), cause));
  }
  return refused;
}

}  // namespace rooftune
