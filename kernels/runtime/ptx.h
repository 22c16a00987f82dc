// Edits to the PTX text that NVIDIA's OpenCL compiler produces.
#ifndef ROOFTUNE_KERNELS_RUNTIME_PTX_H_
#define ROOFTUNE_KERNELS_RUNTIME_PTX_H_

#include <string>

#include "absl/status/statusor.h"

namespace rooftune {

// Gives PTX the target `target`, such as "sm_90a", and removes its "//sm_90a " comment marks.
std::string RetargetPtx(const std::string& ptx, const std::string& target);

// Makes OpenCL's PTX ready for a one-dimensional launch through CUDA. PTX that needs more of
// OpenCL's runtime than a group count is UNAVAILABLE. A kernel that asks for the launcher's tensor
// maps gets them as one more parameter.
//
// With `dependent_launch`, each kernel may be started while the one before it still runs, and waits
// for that one to end before it touches global memory: at its first branch or access, or at the
// mark of matmul/early_start.cl. That needs compute capability 9.0.
absl::StatusOr<std::string> PtxForCuda(std::string ptx, bool dependent_launch);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_RUNTIME_PTX_H_
