#include "kernels/runtime/cuda_context.h"

#include "proto/status_macros.h"

namespace rooftune {

absl::StatusOr<std::shared_ptr<CudaContext>> CudaContext::Open(const CudaApi& api,
                                                               const Uuid& uuid) {
  int count = 0;
  RT_RETURN_IF_ERROR(api.Check(api.device_get_count(&count), "cuDeviceGetCount"));
  for (int ordinal = 0; ordinal < count; ordinal++) {
    int device = 0;
    Uuid found{};
    RT_RETURN_IF_ERROR(api.Check(api.device_get(&device, ordinal), "cuDeviceGet"));
    RT_RETURN_IF_ERROR(api.Check(api.device_get_uuid(found.data(), device), "cuDeviceGetUuid"));
    if (found != uuid) continue;
    Object context = nullptr;
    RT_RETURN_IF_ERROR(api.Check(api.context_retain(&context, device), "cuDevicePrimaryCtxRetain"));
    return std::shared_ptr<CudaContext>(new CudaContext(api, device, context));
  }
  return absl::NotFoundError("CUDA lists no device with this OpenCL device's UUID");
}

CudaContext::~CudaContext() { api_.context_release(device_); }

DriverHandle CudaContext::Own(Object object, CudaApi::Result (*release)(Object),
                              bool after_queued_work) {
  return {object, [context = shared_from_this(), release, after_queued_work](Object owned) {
            const CudaApi& api = context->Enter();
            if (after_queued_work) api.context_synchronize();
            release(owned);
          }};
}

absl::StatusOr<DriverHandle> CudaContext::RecordEvent(Object stream, bool timing) {
  constexpr unsigned kDisableTiming = 2;
  Object created = nullptr;
  RT_RETURN_IF_ERROR(
      api_.Check(Enter().event_create(&created, timing ? 0 : kDisableTiming), "cuEventCreate"));
  DriverHandle event = Own(created, api_.event_destroy);
  RT_RETURN_IF_ERROR(api_.Check(api_.event_record(created, stream), "cuEventRecord"));
  return event;
}

absl::StatusOr<DriverHandle> CudaContext::Mark(Object stream) {
  auto events = std::make_shared<Events>();
  RT_ASSIGN_OR_RETURN(events->end, RecordEvent(stream, /*timing=*/false));
  return events;
}

absl::Status CudaContext::Timed(Object stream, DriverHandle* event,
                                absl::FunctionRef<absl::Status()> enqueue) {
  if (event == nullptr) return enqueue();
  auto events = std::make_shared<Events>();
  RT_ASSIGN_OR_RETURN(events->start, RecordEvent(stream, /*timing=*/true));
  RT_RETURN_IF_ERROR(enqueue());
  RT_ASSIGN_OR_RETURN(events->end, RecordEvent(stream, /*timing=*/true));
  *event = events;
  return absl::OkStatus();
}

}  // namespace rooftune
