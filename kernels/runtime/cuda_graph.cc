#include "kernels/runtime/cuda_graph.h"

#include <utility>
#include <vector>

#include "kernels/runtime/cuda_arguments.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// Calls `use`, CUDA's function `name`, with the call's node parameters, which last only that long.
template <typename Use>
absl::Status WithNodeParams(const CudaApi& api, const KernelCall& call, const char* name,
                            const Use& use) {
  return WithCudaArguments(api, call, [&](void** arguments) {
    const CudaApi::KernelNodeParams params{
        .function = call.kernel,
        .grid = {static_cast<unsigned>(call.launch->groups()), 1, 1},
        .block = {static_cast<unsigned>(call.launch->group_size()), 1, 1},
        .arguments = arguments};
    return api.Check(use(&params), name);
  });
}

class CudaGraph final : public Recording {
 public:
  explicit CudaGraph(std::shared_ptr<CudaContext> context) : context_(std::move(context)) {}

  absl::Status Build(std::span<const KernelCall> calls, bool dependent_launch) {
    constexpr CudaApi::EdgeData kProgrammatic = {.from_port = 1, .type = 1};
    const CudaApi& api = context_->Enter();
    CudaApi::Object graph = nullptr;
    RT_RETURN_IF_ERROR(api.Check(api.graph_create(&graph, 0), "cuGraphCreate"));
    graph_ = context_->Own(graph, api.graph_destroy);
    for (const KernelCall& call : calls) {
      CudaApi::Object node = nullptr;
      const auto add = [&](const auto* params) {
        return api.graph_add_kernel(&node, graph, nullptr, 0, params);
      };
      RT_RETURN_IF_ERROR(WithNodeParams(api, call, "cuGraphAddKernelNode", add));
      if (!nodes_.empty()) {
        RT_RETURN_IF_ERROR(
            api.Check(api.graph_add_edges(graph, &nodes_.back().handle, &node,
                                          dependent_launch ? &kProgrammatic : nullptr, 1),
                      "cuGraphAddDependencies"));
      }
      nodes_.push_back({node, call.buffers});
    }
    CudaApi::Object executable = nullptr;
    RT_RETURN_IF_ERROR(
        api.Check(api.graph_instantiate(&executable, graph, 0), "cuGraphInstantiate"));
    executable_ = context_->Own(executable, api.graph_destroy_executable);
    return absl::OkStatus();
  }

  absl::Status Replay(void* queue, std::span<const KernelCall> calls,
                      DriverHandle* event) override {
    const CudaApi& api = context_->Enter();
    // An update leaves the launches that are already queued as they were.
    for (size_t i = 0; i < calls.size(); i++) {
      const KernelCall& call = calls[i];
      if (call.buffers == nodes_[i].buffers) continue;
      const auto update = [&](const auto* params) {
        return api.graph_set_params(executable_.get(), nodes_[i].handle, params);
      };
      RT_RETURN_IF_ERROR(WithNodeParams(api, call, "cuGraphExecKernelNodeSetParams", update));
      nodes_[i].buffers = call.buffers;
    }
    // Otherwise the upload is part of the launch, and would be timed with it.
    if (event != nullptr)
      RT_RETURN_IF_ERROR(api.Check(api.graph_upload(executable_.get(), queue), "cuGraphUpload"));
    return context_->Timed(queue, event, [&] {
      return api.Check(api.graph_launch(executable_.get(), queue), "cuGraphLaunch");
    });
  }

 private:
  struct Node {
    CudaApi::Object handle;
    decltype(KernelCall::buffers) buffers;
  };

  const std::shared_ptr<CudaContext> context_;
  DriverHandle graph_;  // It owns the nodes, which name what to update.
  DriverHandle executable_;
  std::vector<Node> nodes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Recording>> RecordCudaGraph(std::shared_ptr<CudaContext> context,
                                                           std::span<const KernelCall> calls,
                                                           bool dependent_launch) {
  auto graph = std::make_unique<CudaGraph>(std::move(context));
  RT_RETURN_IF_ERROR(graph->Build(calls, dependent_launch));
  return graph;
}

}  // namespace rooftune
