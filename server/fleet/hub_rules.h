// An admin's decisions on a hub that has no devices, about those of its nodes.
#ifndef ROOFTUNE_SERVER_FLEET_HUB_RULES_H_
#define ROOFTUNE_SERVER_FLEET_HUB_RULES_H_

#include "absl/status/statusor.h"
#include "rooftune/v1/tuning.pb.h"
#include "server/fleet/exchange.h"

namespace rooftune {

// Each applies to the query's identity if it has one, and else to every driver of the one device
// model that its selector names among those that have entries.

// The hub can check only the kernel's parameters. Each node verifies it before it serves.
absl::StatusOr<v1::Choice> SetFleetRule(const Exchange& exchange, const Catalog& catalog,
                                        const Problem& problem, const v1::SetRuleRequest& request);

// Returns how many records it deleted.
absl::StatusOr<int> ForgetInFleet(const Exchange& exchange, const Catalog& catalog,
                                  const Problem& problem, const v1::Query& query);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_FLEET_HUB_RULES_H_
