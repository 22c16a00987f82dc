#include "kernels/runtime/cuda_context.h"

#include "kernels/core/plan_builder.h"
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

CudaContext::~CudaContext() {
  for (const auto& [stream, memory] : early_scratch_) {
    Enter().context_synchronize();
    api_.free(memory);
  }
  api_.context_release(device_);
}

absl::StatusOr<void*> CudaContext::EarlyScratch(Object stream, size_t turn) {
  constexpr size_t kBytes = PlanBuilder::kMostEarlyBytes;
  const absl::MutexLock lock(&mutex_);
  if (!early_scratch_.contains(stream)) {
    CudaApi::Address memory = nullptr;
    RT_RETURN_IF_ERROR(api_.Check(Enter().allocate(&memory, 2 * kBytes), "cuMemAlloc"));
    early_scratch_[stream] = memory;
  }
  return static_cast<std::byte*>(early_scratch_[stream]) + turn % 2 * kBytes;
}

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

absl::InlinedVector<void*, 32> ArgumentPointers(const KernelCall& call) {
  absl::InlinedVector<void*, 32> pointers;
  void* const* buffer = call.buffers.data();
  for (const v1::Argument& argument : call.launch->arguments()) {
    const void* const value = argument.has_constant()
                                  ? static_cast<const void*>(argument.constant().data())
                                  : static_cast<const void*>(buffer++);
    pointers.push_back(const_cast<void*>(value));  // CUDA only reads them.
  }
  return pointers;
}

}  // namespace rooftune
