// Runs the steps of one Execute call.
#ifndef ROOFTUNE_SERVER_COMPUTE_BATCH_H_
#define ROOFTUNE_SERVER_COMPUTE_BATCH_H_

#include "absl/status/statusor.h"
#include "server/compute/engine.h"

namespace rooftune {

// A step's failure is in the reply. An error means that no result of the call can be trusted.
absl::StatusOr<v1::ExecuteResponse> ExecuteBatch(Engine& engine, const v1::ExecuteRequest& request,
                                                 const ShouldStop& should_stop);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_COMPUTE_BATCH_H_
