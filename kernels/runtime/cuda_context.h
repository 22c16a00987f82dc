// What the CUDA driver and its graphs share: the context and its events.
#ifndef ROOFTUNE_KERNELS_RUNTIME_CUDA_CONTEXT_H_
#define ROOFTUNE_KERNELS_RUNTIME_CUDA_CONTEXT_H_

#include <array>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/runtime/cuda_api.h"
#include "kernels/runtime/driver.h"

namespace rooftune {

// A device's primary context. The handles that it makes keep it alive. Thread-safe.
class CudaContext : public std::enable_shared_from_this<CudaContext> {
 public:
  using Object = CudaApi::Object;
  using Uuid = std::array<unsigned char, 16>;

  // What an event's DriverHandle points to. Only a launch's event has a start.
  struct Events {
    DriverHandle start;
    DriverHandle end;
  };

  static absl::StatusOr<std::shared_ptr<CudaContext>> Open(const CudaApi& api, const Uuid& uuid);
  ~CudaContext();
  CudaContext(const CudaContext&) = delete;
  CudaContext& operator=(const CudaContext&) = delete;

  // Makes this the calling thread's context, as every call needs.
  const CudaApi& Enter() const {
    api_.context_set_current(context_);
    return api_;
  }

  // Wraps an object in a handle that calls `release` on it. With `after_queued_work`, that first
  // waits for the device, since CUDA does not keep an object alive for queued commands.
  DriverHandle Own(Object object, CudaApi::Result (*release)(Object),
                   bool after_queued_work = false);

  // An event that ends when the stream's commands so far have.
  absl::StatusOr<DriverHandle> Mark(Object stream);
  // Runs `enqueue`. Unless `event` is null, it gets one that spans what was enqueued.
  absl::Status Timed(Object stream, DriverHandle* event, absl::FunctionRef<absl::Status()> enqueue);

 private:
  CudaContext(const CudaApi& api, int device, Object context)
      : api_(api), device_(device), context_(context) {}

  absl::StatusOr<DriverHandle> RecordEvent(Object stream, bool timing);

  const CudaApi api_;
  const int device_;
  const Object context_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_RUNTIME_CUDA_CONTEXT_H_
