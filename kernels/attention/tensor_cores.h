// What the attention routines for NVIDIA's tensor cores share: the host's side of fragments.cl and
// pack.cl.
#ifndef ROOFTUNE_KERNELS_ATTENTION_TENSOR_CORES_H_
#define ROOFTUNE_KERNELS_ATTENTION_TENSOR_CORES_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/attention/problem.h"
#include "kernels/attention/tasks.h"
#include "kernels/core/plan_builder.h"

namespace rooftune {

// Fails with Unavailable for f32, and if there are no keys.
absl::Status CheckTensorCoreAttention(const AttentionProblem& problem);

// `macros` in upper case, and those that fragments.cl needs, but for TILE_N.
Defines FragmentDefines(const AttentionProblem& problem, const Settings& macros,
                        const PlanBuilder& plan);

// Adds a launch for each of q, k and v that lacks aligned rows, which copies it to scratch memory.
absl::StatusOr<AttentionOperands> PackUnalignedOperands(const AttentionProblem& problem,
                                                        PlanBuilder& plan);

std::string_view AttentionPackSource();

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_ATTENTION_TENSOR_CORES_H_
