// The Tuning service's longer answers.
#ifndef ROOFTUNE_SERVER_RPC_REPLIES_H_
#define ROOFTUNE_SERVER_RPC_REPLIES_H_

#include <string>

#include "absl/status/statusor.h"
#include "rooftune/v1/tuning.pb.h"
#include "server/tuner/stations.h"

namespace rooftune {

v1::Device DescribeStation(const Stations& stations, const Station& station);

absl::StatusOr<v1::ParseWorkloadResponse> DescribeWorkload(const std::string& text);

v1::Result DescribeRecord(const Stations& stations, const Catalog& catalog,
                          const v1::Record& record);

absl::StatusOr<v1::ExplainResponse> ExplainChoice(Station& station, v1::Choice choice);

v1::Choice WithPlanDetail(v1::Choice choice, v1::PlanDetail detail);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_RPC_REPLIES_H_
