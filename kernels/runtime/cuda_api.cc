#include "kernels/runtime/cuda_api.h"

#include <dlfcn.h>

#include "absl/strings/str_cat.h"
#include "kernels/core/failure.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

v1::FailureKind KindOfCudaError(CudaApi::Result result) {
  switch (result) {
    case 2:   // OUT_OF_MEMORY
    case 46:  // DEVICE_UNAVAILABLE, as in Exclusive Process mode
      return v1::FAILURE_KIND_ENVIRONMENT;
    case 218:  // INVALID_PTX
    case 222:  // UNSUPPORTED_PTX_VERSION
    case 500:  // NOT_FOUND, of a kernel's name
      return v1::FAILURE_KIND_COMPILE;
    case 1:    // INVALID_VALUE: the call was refused, and nothing was queued
    case 701:  // LAUNCH_OUT_OF_RESOURCES
      return v1::FAILURE_KIND_UNAVAILABLE;
    default:
      return v1::FAILURE_KIND_CRASH;
  }
}

}  // namespace

absl::Status CudaApi::Check(Result result, const char* call) const {
  if (result == 0) return absl::OkStatus();
  const char* name = nullptr;
  get_error_name(result, &name);
  return Failed(KindOfCudaError(result),
                absl::StrCat(call, " failed with ",
                             name != nullptr ? name : absl::StrCat("CUDA error ", result)));
}

absl::StatusOr<CudaApi> CudaApi::Load(const std::string& library) {
  void* const opened = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (opened == nullptr) return absl::UnavailableError(dlerror());
  absl::Status status;
  const auto bind = [&]<typename Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(opened, symbol));
    if (function != nullptr) return;
    status.Update(absl::UnavailableError(
        absl::StrCat(library, " lacks ", symbol, ": the driver is older than CUDA 12.3")));
  };
  CudaApi api{};
  bind(api.init, "cuInit");
  bind(api.get_error_name, "cuGetErrorName");
  bind(api.device_get_count, "cuDeviceGetCount");
  bind(api.device_get, "cuDeviceGet");
  bind(api.device_get_uuid, "cuDeviceGetUuid_v2");
  bind(api.context_retain, "cuDevicePrimaryCtxRetain");
  bind(api.context_release, "cuDevicePrimaryCtxRelease_v2");
  bind(api.context_set_current, "cuCtxSetCurrent");
  bind(api.context_synchronize, "cuCtxSynchronize");
  bind(api.allocate, "cuMemAlloc_v2");
  bind(api.free, "cuMemFree_v2");
  bind(api.allocate_host, "cuMemHostAlloc");
  bind(api.free_host, "cuMemFreeHost");
  bind(api.copy_to_device, "cuMemcpyHtoDAsync_v2");
  bind(api.copy_to_host, "cuMemcpyDtoHAsync_v2");
  bind(api.copy_on_device, "cuMemcpyDtoDAsync_v2");
  bind(api.fill, "cuMemsetD8Async");
  bind(api.stream_create, "cuStreamCreate");
  bind(api.stream_destroy, "cuStreamDestroy_v2");
  bind(api.stream_synchronize, "cuStreamSynchronize");
  bind(api.event_create, "cuEventCreate");
  bind(api.event_destroy, "cuEventDestroy_v2");
  bind(api.event_record, "cuEventRecord");
  bind(api.event_query, "cuEventQuery");
  bind(api.event_synchronize, "cuEventSynchronize");
  bind(api.event_elapsed, "cuEventElapsedTime");
  bind(api.module_load, "cuModuleLoadDataEx");
  bind(api.module_unload, "cuModuleUnload");
  bind(api.module_get_function, "cuModuleGetFunction");
  bind(api.encode_tensor_map, "cuTensorMapEncodeTiled");
  bind(api.launch, "cuLaunchKernel");
  bind(api.graph_create, "cuGraphCreate");
  bind(api.graph_destroy, "cuGraphDestroy");
  bind(api.graph_add_kernel, "cuGraphAddKernelNode");
  bind(api.graph_add_edges, "cuGraphAddDependencies_v2");
  bind(api.graph_instantiate, "cuGraphInstantiateWithFlags");
  bind(api.graph_set_params, "cuGraphExecKernelNodeSetParams");
  bind(api.graph_upload, "cuGraphUpload");
  bind(api.graph_launch, "cuGraphLaunch");
  bind(api.graph_destroy_executable, "cuGraphExecDestroy");
  RT_RETURN_IF_ERROR(status);
  RT_RETURN_IF_ERROR(api.Check(api.init(0), "cuInit"));
  return api;
}

}  // namespace rooftune
