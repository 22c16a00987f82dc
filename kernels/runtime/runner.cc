#include "kernels/runtime/runner.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "google/protobuf/util/message_differencer.h"
#include "kernels/runtime/cl_status.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

absl::Status CheckBuffers(const char* role, const std::vector<Layout>& layouts,
                          std::span<const cl_mem> buffers) {
  if (buffers.size() != layouts.size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the plan has %d %ss, not %d", layouts.size(), role, buffers.size()));
  }
  for (size_t i = 0; i < buffers.size(); i++) {
    size_t bytes = 0;
    if (buffers[i] != nullptr) {
      RT_RETURN_IF_ERROR(
          ClStatus(clGetMemObjectInfo(buffers[i], CL_MEM_SIZE, sizeof bytes, &bytes, nullptr),
                   "clGetMemObjectInfo"));
    }
    if (bytes < layouts[i].buffer_bytes()) {
      return absl::InvalidArgumentError(absl::StrFormat("%s %d needs %d bytes, and has %d", role, i,
                                                        layouts[i].buffer_bytes(), bytes));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Runner::BindTemporaries(const Executable& executable, Bindings& bindings) {
  const auto& needed = executable.plan().scratch_bytes();
  scratch_.resize(std::max<size_t>(scratch_.size(), needed.size()));
  for (int i = 0; i < needed.size(); i++) {
    if (scratch_[i].bytes() < needed[i]) {
      RT_ASSIGN_OR_RETURN(scratch_[i], programs_.context().Allocate(needed[i]));
    }
    bindings.scratch.push_back(scratch_[i].get());
  }
  if (executable.uses_error_word() && error_word_.get() == nullptr) {
    RT_ASSIGN_OR_RETURN(const Buffer word, programs_.context().Allocate(sizeof(uint32_t)));
    RT_RETURN_IF_ERROR(queue_.Fill(word, 0, word.bytes(), std::byte{0}));
    error_word_ = word;
  }
  bindings.error_word = error_word_.get();
  return absl::OkStatus();
}

absl::Status Runner::Enqueue(const Executable& executable, const Problem& problem,
                             std::span<const cl_mem> inputs, std::span<const cl_mem> outputs) {
  if (!google::protobuf::util::MessageDifferencer::Equals(executable.plan().problem(),
                                                          problem.ToProto())) {
    return absl::FailedPreconditionError(
        absl::StrFormat("the plan was not made for %s: prepare another", problem.Text()));
  }
  RT_RETURN_IF_ERROR(CheckBuffers("input", problem.inputs(), inputs));
  RT_RETURN_IF_ERROR(CheckBuffers("output", problem.outputs(), outputs));
  Bindings bindings{{inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}};
  RT_RETURN_IF_ERROR(BindTemporaries(executable, bindings));
  return executable.Enqueue(queue_, bindings);
}

absl::Status Runner::Finish() const {
  return error_word_.get() == nullptr ? queue_.Finish() : CheckErrorWord(queue_, error_word_);
}

}  // namespace rooftune
