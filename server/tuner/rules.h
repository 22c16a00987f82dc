// An operator's pins and bans.
#ifndef ROOFTUNE_SERVER_TUNER_RULES_H_
#define ROOFTUNE_SERVER_TUNER_RULES_H_

#include <string>

#include "absl/status/status.h"
#include "server/tuner/tuner.h"

namespace rooftune {

// Ignores `request.query`. A pin is refused unless its kernel can run the problem and passes
// verification, and a ban if it would leave the problem with no kernel.
absl::Status SetRule(Tuner& tuner, Station& station, const ProblemPtr& problem,
                     const v1::SetRuleRequest& request, const ShouldStop& should_stop);

// The parts of that which need no device. Only rules that were made on this daemon can be lifted.
absl::Status CheckRuleRequest(const Problem& problem, const v1::SetRuleRequest& request);
absl::Status AddRule(Ledger& ledger, const std::string& key, const v1::Rule& rule);
absl::Status LiftRules(Ledger& ledger, const std::string& key, const v1::SetRuleRequest& request);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_RULES_H_
