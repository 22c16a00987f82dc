#include "server/compute/launcher.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

Bindings::List HandlesOf(std::span<const Tensor> tensors) {
  Bindings::List handles;
  for (const Tensor& tensor : tensors) {
    handles.push_back(tensor.buffer->get());
  }
  return handles;
}

}  // namespace

absl::StatusOr<Tensors> Launcher::AllocateOutputs(const Problem& problem,
                                                  std::span<const Tensor> inputs) {
  Tensors outputs;
  if (const std::optional<int> overwritten = problem.overwritten_input()) {
    outputs.push_back(inputs[*overwritten]);
  }
  for (const Layout& layout : std::span(problem.outputs()).subspan(outputs.size())) {
    RT_ASSIGN_OR_RETURN(outputs.emplace_back(),
                        Tensor::Allocate(*inputs[0].station, layout.dtype, layout.shape));
  }
  return outputs;
}

absl::StatusOr<Launcher::Launched> Launcher::Launch(v1::Problem operation,
                                                    std::span<const Tensor> inputs,
                                                    const std::string& forced_kernel) {
  Device& device = inputs[0].device();
  for (const Tensor& input : inputs) {
    if (&input.device() != &device) {
      return absl::InvalidArgumentError(absl::StrCat("the operands are on ", device.id(), " and ",
                                                     input.device().id(), ": copy one over"));
    }
    *operation.add_inputs() = input.layout.ToProto();
  }
  const absl::Time start = absl::Now();
  Launched launched;
  lookup_.forced_kernel = forced_kernel;
  RT_ASSIGN_OR_RETURN(launched.kernel, kernels_.Get(*inputs[0].station, operation, lookup_));
  const Executable& executable = *launched.kernel->executable;
  RT_ASSIGN_OR_RETURN(launched.outputs, AllocateOutputs(*launched.kernel->problem, inputs));

  // The queue is in order, so scratch buffers can go back to the pool right after the launch.
  Bindings bindings{HandlesOf(inputs), HandlesOf(launched.outputs)};
  absl::InlinedVector<PooledBuffer, 4> scratch;
  for (const int64_t bytes : executable.plan().scratch_bytes()) {
    RT_ASSIGN_OR_RETURN(scratch.emplace_back(), device.memory().Allocate(bytes));
    bindings.scratch.push_back(scratch.back()->get());
  }
  if (executable.uses_error_word()) {
    RT_ASSIGN_OR_RETURN(const PooledBuffer word, workspace_.ErrorWord(device));
    bindings.error_word = word->get();
  }

  LaunchEvents& events =
      events_.try_emplace(&device, LaunchEvents{.want_first = timing_}).first->second;
  events.want_last = timing_ && may_be_last_;
  const Turns::ClientPass pass(device.turns());
  time_queued_ += absl::Now() - start;
  RT_RETURN_IF_ERROR(executable.Enqueue(device.queue(), bindings, &events));
  return launched;
}

absl::StatusOr<Tensor> Launcher::Copy(const Tensor& tensor, DType dtype) {
  v1::Problem copy;
  copy.mutable_elementwise()->set_function(v1::FUNCTION_COPY);
  copy.mutable_elementwise()->set_output_dtype(dtype);
  RT_ASSIGN_OR_RETURN(const Launched launched, Launch(std::move(copy), {&tensor, 1}));
  return launched.outputs[0];
}

absl::StatusOr<Tensor> Launcher::RowMajor(const Tensor& tensor) {
  if (tensor.layout.IsRowMajor()) return tensor;
  return Copy(tensor, tensor.layout.dtype);
}

absl::StatusOr<double> Launcher::KernelSeconds() const {
  double slowest = 0;
  for (const auto& [device, events] : events_) {
    if (events.want_first) continue;  // Only empty problems came.
    RT_RETURN_IF_ERROR(events.last.Wait());
    RT_ASSIGN_OR_RETURN(const double seconds, events.first.SecondsUntil(events.last));
    slowest = std::max(slowest, seconds);
  }
  return slowest;
}

absl::Status Launcher::Flush() const {
  for (const auto& [device, events] : events_) {
    RT_RETURN_IF_ERROR(device->queue().Flush());
  }
  return absl::OkStatus();
}

}  // namespace rooftune
