#include "server/compute/launcher.h"

#include <algorithm>

#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"
#include "server/graph/graph.h"

namespace rooftune {
namespace {

constexpr absl::Duration kPacePoll = absl::Milliseconds(1);
// Asking gRPC whether a call was cancelled can cost more than a launch.
constexpr absl::Duration kCancelCheckInterval = absl::Milliseconds(1);

const PooledBuffer& BufferOf(const BoundRun& run, int slot) {
  const Schedule::Slot& planned = run.schedule->slots[slot];
  return planned.kind == graph::Slot::Kind::kInput ? run.inputs[planned.input]->buffer
                                                   : run.buffers[slot];
}

Bindings::List HandlesOf(const BoundRun& run, std::span<const int> slots) {
  Bindings::List handles;
  for (const int slot : slots) {
    handles.push_back(BufferOf(run, slot)->get());
  }
  return handles;
}

Tensors ResultsOf(const BoundRun& run, std::shared_ptr<IndexCheck> check) {
  absl::InlinedVector<const IndexChecks*, 4> inherited;
  for (const Tensor* const input : run.inputs) {
    if (!input->index_checks.empty()) inherited.push_back(&input->index_checks);
  }
  const IndexChecks checks = IndexChecks::Union(inherited, std::move(check));
  const Schedule& schedule = *run.schedule;
  Tensors results;
  for (const Schedule::Result& result : schedule.results) {
    const Schedule::Slot& slot = schedule.slots[result.slot];
    const bool views_input =
        slot.kind == graph::Slot::Kind::kInput && !schedule.Overwrites(slot.input);
    results.push_back({schedule.target.slot, schedule.target.device, BufferOf(run, result.slot),
                       result.layout, views_input ? run.inputs[slot.input]->index_checks : checks});
  }
  return results;
}

}  // namespace

absl::Status Launcher::CheckCancelled() {
  const absl::Time now = absl::Now();
  if (absl::AbsDuration(now - last_cancel_check_) < kCancelCheckInterval) return absl::OkStatus();
  if (options_.should_stop()) return absl::CancelledError("the call was cancelled");
  last_cancel_check_ = now;
  return absl::OkStatus();
}

Launcher::DeviceState& Launcher::StateOf(Device& device) {
  const auto [state, added] = devices_.try_emplace(&device);
  if (added) state->second.events.want_first = options_.timed;
  return state->second;
}

absl::Status Launcher::AwaitRoom(Device& device) {
  for (Pacer& pacer = workspace_.PacerOf(device); !pacer.HasRoom(); absl::SleepFor(kPacePoll)) {
    RT_RETURN_IF_ERROR(device.health().CheckResult(CheckCancelled()));
  }
  return absl::OkStatus();
}

absl::Status Launcher::Submit(Device& device, double seconds,
                              absl::FunctionRef<absl::Status()> enqueue) {
  const absl::Time start = absl::Now();
  RT_RETURN_IF_ERROR(AwaitRoom(device));
  const DeviceArbiter::ClientAccess access(device.arbiter());
  times_.queued += absl::Now() - start;
  RT_RETURN_IF_ERROR(device.health().CheckResult(CheckCancelled()));
  StateOf(device).flushed = false;
  // A command that the driver refuses does not harm the context, so only a failed probe loses it.
  if (absl::Status refusal = enqueue(); !refusal.ok()) {
    RT_RETURN_IF_ERROR(device.health().Probe());
    return refusal;
  }
  return device.health().CheckResult(workspace_.PacerOf(device).Add(device.queue(), seconds));
}

absl::StatusOr<BoundRun> Launcher::Bind(SchedulePtr schedule, TensorRefs inputs) {
  BoundRun run{std::move(schedule), std::move(inputs)};
  Device& device = *run.schedule->target.device;
  RT_RETURN_IF_ERROR(device.health().status());
  for (const Schedule::Slot& slot : run.schedule->slots) {
    run.buffers.push_back(slot.constant);
  }
  // Temporaries come first, so that results which are kept do not displace them in the next run.
  for (const auto kind : {graph::Slot::Kind::kTemporary, graph::Slot::Kind::kResult}) {
    for (size_t index = 0; index < run.buffers.size(); index++) {
      const Schedule::Slot& slot = run.schedule->slots[index];
      if (slot.kind != kind) continue;
      RT_ASSIGN_OR_RETURN(run.buffers[index], workspace_.AllocateBuffer(device, slot.bytes));
    }
  }
  return run;
}

absl::StatusOr<Launcher::ErrorWords> Launcher::ErrorWordsFor(const Schedule& schedule) {
  ErrorWords words;
  if (!schedule.index_problems.empty()) {
    RT_ASSIGN_OR_RETURN(words.indices, NewErrorWord(*schedule.target.device));
  }
  if (std::ranges::any_of(schedule.launches, [](const Schedule::Launch& launch) {
        return launch.kernel->executable->uses_error_word() && !launch.checks_indices;
      })) {
    RT_ASSIGN_OR_RETURN(words.timeouts, workspace_.ErrorWord(*schedule.target.device));
  }
  return words;
}

absl::Status Launcher::Enqueue(const BoundRun& run, const ErrorWords& words,
                               const Schedule::Submission& submission) {
  const Schedule& schedule = *run.schedule;
  const KernelTarget& target = schedule.target;
  std::vector<BoundExecutable> bound;
  bound.reserve(submission.end - submission.begin);
  for (size_t index = submission.begin; index < submission.end; index++) {
    const Schedule::Launch& launch = schedule.launches[index];
    const ReadyKernel& kernel = *launch.kernel;
    Bindings bindings{HandlesOf(run, launch.inputs), HandlesOf(run, launch.outputs),
                      HandlesOf(run, launch.scratch)};
    if (kernel.executable->uses_error_word()) {
      bindings.error_word = (launch.checks_indices ? words.indices : words.timeouts)->get();
    }
    if (run.launch_events != nullptr) {
      LaunchEvents& events = (*run.launch_events)[index] = {.want_first = true, .want_last = true};
      RT_RETURN_IF_ERROR(kernel.executable->Enqueue(target.device->queue(), bindings, &events));
      continue;
    }
    kernels_.source().CountUse(*target.slot, kernel.problem, kernel.selection, target.policy);
    bound.push_back({kernel.executable.get(), std::move(bindings)});
  }
  if (bound.empty()) return absl::OkStatus();
  LaunchEvents& events = StateOf(*target.device).events;
  events.want_last = options_.timed;
  return submission.sequence->Enqueue(target.device->queue(), bound, &events);
}

// The queue is in order, so the temporaries can go back to the pool before the kernels have run.
absl::StatusOr<Tensors> Launcher::Run(const BoundRun& run) {
  const Schedule& schedule = *run.schedule;
  std::shared_ptr<IndexCheck> check;
  if (!schedule.launches.empty()) {
    RT_ASSIGN_OR_RETURN(const ErrorWords words, ErrorWordsFor(schedule));
    for (const Schedule::Submission& submission : schedule.submissions) {
      RT_RETURN_IF_ERROR(Submit(*schedule.target.device, submission.seconds,
                                [&] { return Enqueue(run, words, submission); }));
    }
    if (words.indices != nullptr && run.launch_events == nullptr) {
      check = std::make_shared<IndexCheck>(*schedule.target.device, words.indices,
                                           schedule.index_problems);
      workspace_.AddIndexCheck(check);
    }
  }
  return ResultsOf(run, std::move(check));
}

absl::StatusOr<Tensor> Launcher::Zeros(DeviceSlot& slot, DType dtype,
                                       std::span<const int64_t> shape) {
  RT_ASSIGN_OR_RETURN(Tensor tensor, workspace_.Allocate(slot, dtype, shape));
  const int64_t bytes = std::min(RoundUp(tensor.bytes(), 16), tensor.buffer->bytes());
  const Cost cost{.bytes_written = static_cast<double>(bytes)};
  RT_RETURN_IF_ERROR(Submit(tensor.device(), kernels_.source().BoundOn(slot, cost).seconds(), [&] {
    return tensor.device().queue().Fill(*tensor.buffer, 0, bytes, std::byte{0});
  }));
  return tensor;
}

absl::StatusOr<Tensor> Launcher::Copy(const Tensor& tensor, DType dtype) {
  const absl::Time start = absl::Now();
  v1::Problem copy;
  copy.mutable_elementwise()->set_function(v1::FUNCTION_COPY);
  copy.mutable_elementwise()->set_output_dtype(dtype);
  graph::Graph graph;
  const int input = graph.AddBuffer({.kind = graph::Buffer::Kind::kInput});
  RT_ASSIGN_OR_RETURN(graph::Node node,
                      graph::Node::Create(std::move(copy), {{input, tensor.layout}}));
  node.steps = {0};
  graph.results = {graph.AddNode(std::move(node)).Output()};
  RT_RETURN_IF_ERROR(workspace_.tensor_limits().CheckAllocation(graph.results[0].layout));

  RT_RETURN_IF_ERROR(tensor.device().health().status());
  RT_ASSIGN_OR_RETURN(Schedule schedule,
                      BuildSchedule(graph, {.target = {tensor.slot, tensor.owner, options_.policy}},
                                    kernels_, options_.should_stop));
  times_.queued += absl::Now() - start;
  RT_ASSIGN_OR_RETURN(const BoundRun run,
                      Bind(std::make_shared<const Schedule>(std::move(schedule)), {&tensor}));
  RT_ASSIGN_OR_RETURN(Tensors results, Run(run));
  return std::move(results[0]);
}

absl::StatusOr<Tensor> Launcher::RowMajor(const Tensor& tensor) {
  if (tensor.layout.IsRowMajor()) return tensor;
  return Copy(tensor, tensor.layout.dtype);
}

absl::StatusOr<double> Launcher::KernelSeconds() const {
  double slowest = 0;
  for (const auto& [device, state] : devices_) {
    if (state.events.want_first) continue;  // No kernel was launched there.
    RT_RETURN_IF_ERROR(device->health().CheckResult(state.events.last.Wait()));
    RT_ASSIGN_OR_RETURN(const double seconds, state.events.first.SecondsUntil(state.events.last));
    slowest = std::max(slowest, seconds);
  }
  return slowest;
}

absl::Status Launcher::Flush() {
  for (auto& [device, state] : devices_) {
    if (std::exchange(state.flushed, true)) continue;
    RT_RETURN_IF_ERROR(device->health().CheckResult(device->queue().Flush()));
  }
  return absl::OkStatus();
}

absl::Status Launcher::AwaitRoom() {
  for (const auto& [device, state] : devices_) {
    RT_RETURN_IF_ERROR(AwaitRoom(*device));
  }
  return absl::OkStatus();
}

}  // namespace rooftune
