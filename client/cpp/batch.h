// Turns expressions into one Execute call. It is not part of the library's interface.
#ifndef ROOFTUNE_CLIENT_CPP_BATCH_H_
#define ROOFTUNE_CLIENT_CPP_BATCH_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/expr.h"

namespace rooftune::client::internal {

// Each temporary is freed by the last step that reads it, so the daemon can reuse its memory at
// once. For one use, by one thread.
class Batch {
 public:
  // `request` holds the options, and no steps.
  Batch(std::shared_ptr<Workspace> workspace, v1::ExecuteRequest request);

  // Adds the steps that make `expr`, which must outlive the batch, and asks for its tensor.
  absl::Status Keep(const Expr& expr);

  // Adds the steps that make the node's inputs, then its own. Returns its index.
  absl::StatusOr<int> Add(const Expr::Node& node);

  // Returns the tensors that were asked for, in order. A failure leaves no new tensor behind.
  absl::StatusOr<std::vector<Tensor>> Send();

  const v1::ExecuteResponse& response() const { return response_; }

 private:
  absl::StatusOr<uint64_t> TensorId(const Expr& expr);
  void PlanReleases();
  absl::Status Execute();

  std::shared_ptr<Workspace> workspace_;
  v1::ExecuteRequest request_;
  v1::ExecuteResponse response_;
  std::map<const Expr::Node*, int> step_of_;
  std::vector<uint64_t> made_;
  std::vector<uint64_t> kept_;
  std::set<uint64_t> donated_;
  std::map<uint64_t, Tensor> tensors_;  // The inputs and, after the call, the results.
};

}  // namespace rooftune::client::internal

#endif  // ROOFTUNE_CLIENT_CPP_BATCH_H_
