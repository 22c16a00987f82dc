#include "server/tuner/errand.h"

#include <spdlog/spdlog.h>

#include "kernels/catalog/problems.h"
#include "proto/status_macros.h"
#include "server/tuner/audit.h"
#include "server/tuner/chooser.h"

namespace rooftune {
namespace {

enum class Need { kNothing, kAudit, kSearch };

Need NeedOf(Station& station, const TuningTask& task, const Evidence& evidence) {
  const v1::Record* const record = evidence.TunedOrShared(task.exact_problem());
  if (!WinnerMayServe(station, record, evidence) || record->level() < task.level) {
    return Need::kSearch;
  }
  if (record == evidence.Tuned(task.exact_problem())) {
    const bool fresh = absl::FromUnixMillis(record->unix_millis()) > task.fresh_after;
    return fresh ? Need::kNothing : Need::kSearch;
  }
  if (task.fresh_after != absl::InfinitePast()) return Need::kSearch;
  if (!WantsWitness(station, *record)) return Need::kNothing;
  return IsPlausible(station, *record) ? Need::kAudit : Need::kSearch;
}

}  // namespace

absl::StatusOr<bool> IsTuned(Station& station, const TuningTask& task) {
  RT_ASSIGN_OR_RETURN(const EvidencePtr evidence,
                      station.ledger().EvidenceFor(task.problem->Key()));
  return NeedOf(station, task, *evidence) == Need::kNothing;
}

absl::Status RunErrand(Station& station, KeyLeases* leases, TuningTask task,
                       const TuningControl& control) {
  RT_ASSIGN_OR_RETURN(const bool tuned, IsTuned(station, task));
  if (tuned) return absl::OkStatus();
  const std::string key = task.problem->Key();
  const std::shared_ptr<void> lease =
      leases == nullptr ? nullptr
                        : leases->Claim({station.ledger().device(), key, task.exact_problem()});

  RT_ASSIGN_OR_RETURN(const EvidencePtr evidence, station.ledger().EvidenceFor(key));
  const v1::Record* const shared = evidence->Shared(task.exact_problem());
  const Need need = NeedOf(station, task, *evidence);
  if (need == Need::kNothing) return absl::OkStatus();
  if (need == Need::kAudit) {
    RT_ASSIGN_OR_RETURN(const bool passed, Audit(station, *shared, *evidence, control.should_stop));
    if (passed) return absl::OkStatus();
  }
  if (leases != nullptr && lease == nullptr) {
    return absl::AlreadyExistsError("another node is tuning " + key);
  }
  // Only timings of the same shape can correct the fleet's.
  if (shared != nullptr && evidence->Tuned(task.exact_problem()) == nullptr) {
    RT_ASSIGN_OR_RETURN(const ProblemPtr timed, ParseProblem(shared->problem()));
    if (CheckFitsDevice(station.device(), *timed).ok()) task.problem = timed;
  }
  RT_RETURN_IF_ERROR(RunTuning(station, task, control));
  spdlog::info("{}: tuned {}", station.device().id(), task.problem->Text());
  return absl::OkStatus();
}

}  // namespace rooftune
