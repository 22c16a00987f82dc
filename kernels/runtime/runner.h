// Runs plans in a program's own OpenCL context.
#ifndef ROOFTUNE_KERNELS_RUNTIME_RUNNER_H_
#define ROOFTUNE_KERNELS_RUNTIME_RUNNER_H_

#include <CL/cl.h>

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/problem.h"
#include "kernels/runtime/executable.h"

namespace rooftune {

// Owns the programs, the scratch buffers and the error word of one queue. Not thread-safe.
class Runner {
 public:
  // The queue must be in-order. `store` may be null, and must outlive this.
  Runner(cl_context context, cl_device_id device, cl_command_queue queue,
         BinaryStore* store = nullptr)
      : programs_(Context::Adopt(context, device), store), queue_(Queue::Adopt(queue)) {}

  // For Catalog::Prepare, and for the `identity` of a query to the daemon.
  const v1::DeviceInfo& device() const { return programs_.context().info(); }

  // Compiles the programs that are new. Refuses a plan for another kind of device.
  absl::StatusOr<std::shared_ptr<const Executable>> Load(v1::LaunchPlan plan) {
    return Executable::Load(programs_, std::move(plan));
  }

  // Does not wait for the device. Refuses a problem other than the plan's, and buffers that are too
  // small for it. `executable` must come from this runner.
  absl::Status Enqueue(const Executable& executable, const Problem& problem,
                       std::span<const cl_mem> inputs, std::span<const cl_mem> outputs);

  // Waits for the queue. No result is to be trusted until this has passed.
  absl::Status Finish() const;

 private:
  absl::Status BindTemporaries(const Executable& executable, Bindings& bindings);

  Programs programs_;
  const Queue queue_;
  std::vector<Buffer> scratch_;
  Buffer error_word_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_RUNTIME_RUNNER_H_
