// Problems of every operation, from messages and from text.
#ifndef ROOFTUNE_KERNELS_CATALOG_PROBLEMS_H_
#define ROOFTUNE_KERNELS_CATALOG_PROBLEMS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/problem.h"

namespace rooftune {

absl::StatusOr<ProblemPtr> ProblemFromProto(const v1::Problem& proto);

// Reads a problem such as "matmul f32 512x64 512x64.T", in any letter case.
absl::StatusOr<ProblemPtr> ParseProblem(std::string_view text);

struct WorkloadLine {
  int number = 0;  // From 1.
  absl::StatusOr<ProblemPtr> problem;
};

// Reads a UTF-8 file of one problem a line, with `#` comments. A longer line than
// `max_line_bytes` is an error.
std::vector<WorkloadLine> ParseWorkload(std::string_view text, size_t max_line_bytes = SIZE_MAX);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_CATALOG_PROBLEMS_H_
