// An operator's pins and bans.
#ifndef ROOFTUNE_SERVER_TUNER_RULES_H_
#define ROOFTUNE_SERVER_TUNER_RULES_H_

#include "absl/status/status.h"
#include "server/tuner/tuner.h"

namespace rooftune {

// Ignores `request.query`. A pin is refused unless its kernel can run the problem and passes
// verification, and a ban if it would leave the problem with no kernel.
absl::Status SetRule(Tuner& tuner, Station& station, const ProblemPtr& problem,
                     const v1::SetRuleRequest& request, const ShouldStop& should_stop);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_RULES_H_
