// What a job does: as little as leaves its key tuned.
#ifndef ROOFTUNE_SERVER_TUNER_ERRAND_H_
#define ROOFTUNE_SERVER_TUNER_ERRAND_H_

#include "absl/status/statusor.h"
#include "server/tuner/key_leases.h"
#include "server/tuner/tuning_run.h"

namespace rooftune {

// Whether a record answers the task already, and needs no more from this node.
absl::StatusOr<bool> IsTuned(Station& station, const TuningTask& task);

// Asks the fleet (if `leases` is not null), audits what that has found, and else searches. It fails
// as RunTuning does, or with ALREADY_EXISTS while another node searches.
absl::Status RunErrand(Station& station, KeyLeases* leases, TuningTask task,
                       const TuningControl& control);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_ERRAND_H_
