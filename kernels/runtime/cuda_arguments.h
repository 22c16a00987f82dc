// A launch's arguments, as CUDA takes them.
#ifndef ROOFTUNE_KERNELS_RUNTIME_CUDA_ARGUMENTS_H_
#define ROOFTUNE_KERNELS_RUNTIME_CUDA_ARGUMENTS_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kernels/runtime/cuda_api.h"
#include "kernels/runtime/driver.h"

namespace rooftune {

// Calls `use` with pointers to the call's arguments, which last only that long. After the kernel's
// own comes the one that PtxForCuda adds: the launch's tensor maps, encoded for the call's buffers.
absl::Status WithCudaArguments(const CudaApi& api, const KernelCall& call,
                               absl::FunctionRef<absl::Status(void** arguments)> use);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_RUNTIME_CUDA_ARGUMENTS_H_
