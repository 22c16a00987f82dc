// A node's own look at what the fleet has found.
#ifndef ROOFTUNE_SERVER_TUNER_AUDIT_H_
#define ROOFTUNE_SERVER_TUNER_AUDIT_H_

#include <vector>

#include "absl/status/statusor.h"
#include "server/tuner/station.h"

namespace rooftune {

// Whether so few have timed the shared record's winner that this node should too.
bool WantsWitness(const Station& station, const v1::Record& shared);

// Whether its winner's time is one that this device's roofline allows.
bool IsPlausible(const Station& station, const v1::Record& shared);

// Checks and times the record's finalists, with no search, and adds that observation. Returns
// false, and adds none, if the winner fails. For the one thread that tunes on the station.
absl::StatusOr<bool> Audit(Station& station, const v1::Record& shared, const Evidence& evidence,
                           const ShouldStop& should_stop);

// Other nodes' winners that cannot serve here, each with the reason. It logs them.
std::vector<v1::Trial> RefusedWinners(Station& station, const Evidence& evidence);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_AUDIT_H_
