rooftune_library(runtime INSTALL DEPS rooftune_core absl::synchronization OpenCL)
target_compile_definitions(rooftune_runtime PUBLIC $<BUILD_INTERFACE:CL_TARGET_OPENCL_VERSION=120>)
