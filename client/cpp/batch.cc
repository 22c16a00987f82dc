#include "client/cpp/batch.h"

#include <algorithm>
#include <utility>

namespace rooftune::client::internal {

Batch::Batch(std::shared_ptr<Workspace> workspace, v1::ExecuteRequest request)
    : workspace_(std::move(workspace)), request_(std::move(request)) {
  request_.set_workspace(workspace_->id());
}

absl::Status Batch::Keep(const Expr& expr) {
  RT_ASSIGN_OR_RETURN(kept_.emplace_back(), TensorId(expr));
  return absl::OkStatus();
}

absl::StatusOr<int> Batch::Add(const Expr::Node& node) {
  if (const auto added = step_of_.find(&node); added != step_of_.end()) return added->second;
  v1::Step step = node.step;
  for (const Expr& input : node.inputs) {
    RT_ASSIGN_OR_RETURN(const uint64_t id, TensorId(input));
    step.add_inputs(id);
  }
  for (int output = 0; output < node.outputs; output++) {
    step.add_outputs(made_.emplace_back(workspace_->NewTensorId()));
  }
  const int index = request_.steps_size();
  request_.mutable_steps()->Add(std::move(step));
  step_of_[&node] = index;
  return index;
}

absl::StatusOr<uint64_t> Batch::TensorId(const Expr& expr) {
  if (const auto* output = std::get_if<Expr::Output>(&expr.value())) {
    RT_ASSIGN_OR_RETURN(const int step, Add(*output->node));
    return request_.steps(step).outputs(output->index);
  }
  const auto* input = std::get_if<Expr::Input>(&expr.value());
  if (input == nullptr) {
    return absl::InvalidArgumentError("only an element-wise operation takes a number");
  }
  if (&input->tensor.workspace() != workspace_.get()) {
    return absl::InvalidArgumentError("the tensor belongs to another client: share it by name");
  }
  const uint64_t id = input->tensor.info().id();
  tensors_.emplace(id, input->tensor);
  if (input->donated) donated_.insert(id);
  return id;
}

void Batch::PlanReleases() {
  std::set<uint64_t> unwanted = donated_;
  unwanted.insert(made_.begin(), made_.end());
  for (const uint64_t id : kept_) {
    unwanted.erase(id);
  }
  for (int index = request_.steps_size() - 1; index >= 0; index--) {
    v1::Step& step = *request_.mutable_steps(index);
    for (const auto* ids : {&step.inputs(), &step.outputs()}) {
      for (const uint64_t id : *ids) {
        if (unwanted.erase(id) > 0) step.add_release(id);
      }
    }
  }
}

absl::Status Batch::Execute() {
  RT_ASSIGN_OR_RETURN(response_, workspace_->connection().Call(request_));
  return {static_cast<absl::StatusCode>(response_.error().code()), response_.error().message()};
}

absl::StatusOr<std::vector<Tensor>> Batch::Send() {
  PlanReleases();
  if (absl::Status status = Execute(); !status.ok()) {
    workspace_->Release(made_);
    return status;
  }
  for (const v1::StepResult& result : response_.results()) {
    for (const v1::TensorInfo& info : result.outputs()) {
      if (std::ranges::count(kept_, info.id()) > 0)
        tensors_.try_emplace(info.id(), workspace_, info);
    }
  }
  std::vector<Tensor> results;
  for (const uint64_t id : kept_) {
    const auto tensor = tensors_.find(id);
    if (tensor == tensors_.end()) return absl::InternalError("the reply lacks a result");
    results.push_back(tensor->second);
  }
  return results;
}

}  // namespace rooftune::client::internal
