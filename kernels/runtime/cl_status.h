// OpenCL's error codes, as statuses.
#ifndef ROOFTUNE_KERNELS_RUNTIME_CL_STATUS_H_
#define ROOFTUNE_KERNELS_RUNTIME_CL_STATUS_H_

#include <CL/cl.h>

#include "absl/status/status.h"

namespace rooftune {

// `call` names what returned `code`. Running out of memory is an ENVIRONMENT failure. Any other
// error is a CRASH, because that is how drivers report a kernel's fault.
absl::Status ClStatus(cl_int code, const char* call);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_RUNTIME_CL_STATUS_H_
