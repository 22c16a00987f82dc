#include "server/testbed/fixture.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr int64_t kGuardBytes = 16 << 10;
constexpr int64_t kMaxRereadInputBytes = 8 << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<Fixture>> Fixture::Create(Testbed& testbed, ProblemPtr problem,
                                                         TestCase test) {
  std::unique_ptr<Fixture> fixture(new Fixture(testbed, std::move(problem), std::move(test)));
  for (const Layout& input : fixture->problem().inputs()) {
    RT_ASSIGN_OR_RETURN(fixture->input_buffers_.emplace_back(),
                        fixture->Allocate(input.buffer_bytes()));
  }
  for (const Layout& output : fixture->problem().outputs()) {
    fixture->outputs_.emplace_back(output.buffer_bytes());
    const std::optional<int> overwritten = fixture->problem().overwritten_input();
    if (overwritten && fixture->output_buffers_.empty()) {
      fixture->output_buffers_.push_back(fixture->input_buffers_[*overwritten]);
    } else {
      RT_ASSIGN_OR_RETURN(fixture->output_buffers_.emplace_back(),
                          fixture->Allocate(output.buffer_bytes()));
    }
  }
  return fixture;
}

absl::StatusOr<Fixture::Guarded> Fixture::Allocate(int64_t bytes) const {
  Guarded buffer;
  RT_ASSIGN_OR_RETURN(buffer.whole,
                      testbed_.context().Allocate(RoundUp(bytes, 16) + 2 * kGuardBytes));
  RT_ASSIGN_OR_RETURN(buffer.inner, buffer.whole.Part(kGuardBytes, bytes));
  return buffer;
}

absl::Status Fixture::UploadInputs() {
  for (size_t i = 0; i < input_buffers_.size(); i++) {
    const auto& [whole, inner] = input_buffers_[i];
    RT_RETURN_IF_ERROR(testbed_.InTimeSlice([this, &whole = whole] {
      return testbed_.queue().Fill(whole, 0, whole.bytes(), kPoison);
    }));
    RT_RETURN_IF_ERROR(testbed_.Upload(test_.inputs[i], inner));
  }
  return absl::OkStatus();
}

absl::Status Fixture::Launch(const Executable& executable, const std::vector<Guarded>& scratch,
                             std::byte poison) {
  const auto spoil = [&](const Guarded& buffer) {
    RT_RETURN_IF_ERROR(testbed_.queue().Fill(buffer.whole, 0, buffer.whole.bytes(), kPoison));
    if (poison == kPoison) return absl::OkStatus();
    return testbed_.queue().Fill(buffer.whole, kGuardBytes, buffer.inner.bytes(), poison);
  };
  Bindings bindings;
  for (const Guarded& input : input_buffers_) {
    bindings.inputs.push_back(input.inner.get());
  }
  for (const Guarded& output : output_buffers_) {
    const bool in_place = problem_->overwritten_input() && bindings.outputs.empty();
    if (!in_place) RT_RETURN_IF_ERROR(spoil(output));
    bindings.outputs.push_back(output.inner.get());
  }
  for (const Guarded& buffer : scratch) {
    RT_RETURN_IF_ERROR(spoil(buffer));
    bindings.scratch.push_back(buffer.inner.get());
  }
  // As a schedule would, so that a plan of several launches is verified as a graph.
  LaunchSequence sequence(/*record_at_once=*/true);
  return testbed_.Enqueue(sequence, executable, {bindings});
}

absl::Status Fixture::CheckGuards(const std::vector<Guarded>& buffers, const char* role) const {
  static const HostBuffer* const untouched = new HostBuffer(kGuardBytes, kPoison);
  HostBuffer guard(kGuardBytes);
  for (size_t i = 0; i < buffers.size(); i++) {
    for (const int64_t start : {int64_t{0}, kGuardBytes + buffers[i].inner.bytes()}) {
      RT_RETURN_IF_ERROR(testbed_.queue().Read(buffers[i].whole, start, guard));
      if (guard == *untouched) continue;
      const int64_t byte = std::ranges::mismatch(guard, *untouched).in1 - guard.begin();
      return Failed(v1::FAILURE_KIND_OUT_OF_BOUNDS,
                    absl::StrFormat("%s: it wrote byte %d of %s %d, which has %d", problem_->Text(),
                                    start + byte - kGuardBytes, role, i, buffers[i].inner.bytes()));
    }
  }
  return absl::OkStatus();
}

absl::Status Fixture::CheckInputsUntouched() {
  for (int i = 0; i < std::ssize(input_buffers_); i++) {
    const HostBuffer& before = test_.inputs[i];
    if (problem_->overwritten_input() == i || before.size() > kMaxRereadInputBytes) continue;
    HostBuffer after(before.size());
    RT_RETURN_IF_ERROR(testbed_.Download(input_buffers_[i].inner, after));
    if (!SameBytes(after, before)) {
      return Failed(v1::FAILURE_KIND_OUT_OF_BOUNDS,
                    absl::StrFormat("%s: it wrote to input %d", problem_->Text(), i));
    }
  }
  return absl::OkStatus();
}

absl::Status Fixture::Run(const v1::LaunchPlan& plan, std::byte poison) {
  RT_ASSIGN_OR_RETURN(const auto executable, Executable::Load(testbed_.programs(), plan));
  if (!std::exchange(inputs_intact_, false)) RT_RETURN_IF_ERROR(UploadInputs());
  std::vector<Guarded> scratch;
  for (const int64_t bytes : plan.scratch_bytes()) {
    RT_ASSIGN_OR_RETURN(scratch.emplace_back(), Allocate(bytes));
  }

  RT_RETURN_IF_ERROR(testbed_.InTimeSlice([&] {
    RT_RETURN_IF_ERROR(Launch(*executable, scratch, poison));
    RT_RETURN_IF_ERROR(CheckGuards(output_buffers_, "output"));
    RT_RETURN_IF_ERROR(CheckGuards(scratch, "scratch buffer"));
    return CheckGuards(input_buffers_, "input");
  }));
  RT_RETURN_IF_ERROR(CheckInputsUntouched());
  for (size_t i = 0; i < outputs_.size(); i++) {
    RT_RETURN_IF_ERROR(testbed_.Download(output_buffers_[i].inner, outputs_[i]));
  }
  if (const absl::Status judged = test_.check(outputs_); !judged.ok()) {
    return Failed(v1::FAILURE_KIND_WRONG_RESULT,
                  absl::StrFormat("%s: %s", problem_->Text(), judged.message()));
  }
  inputs_intact_ = !problem_->overwritten_input();
  return absl::OkStatus();
}

}  // namespace rooftune
