#include "kernels/runtime/cl_status.h"

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"

namespace rooftune {

absl::Status ClStatus(cl_int code, const char* call) {
  switch (code) {
    case CL_SUCCESS:
      return absl::OkStatus();
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_INVALID_BUFFER_SIZE:
      return Failed(v1::FAILURE_KIND_ENVIRONMENT,
                    absl::StrFormat("%s: the device is out of memory", call));
    case CL_OUT_OF_HOST_MEMORY:
      return Failed(v1::FAILURE_KIND_ENVIRONMENT,
                    absl::StrFormat("%s: the host is out of memory", call));
    case CL_DEVICE_NOT_AVAILABLE:
      return Failed(v1::FAILURE_KIND_ENVIRONMENT,
                    absl::StrFormat("%s: another program holds the device", call));
    default:
      return Failed(v1::FAILURE_KIND_CRASH,
                    absl::StrFormat("%s failed with OpenCL error %d", call, code));
  }
}

}  // namespace rooftune
