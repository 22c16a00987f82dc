// The part of CUDA's driver API that the launcher uses, declared here so that nothing of CUDA is
// needed to build. Each member has the signature of the exported symbol that it is loaded from.
#ifndef ROOFTUNE_KERNELS_RUNTIME_CUDA_API_H_
#define ROOFTUNE_KERNELS_RUNTIME_CUDA_API_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace rooftune {

struct CudaApi {
  using Result = int;
  using Object = void*;   // A context, stream, event, module, function, graph or node.
  using Address = void*;  // A CUdeviceptr, which has the size of a pointer.

  struct KernelNodeParams {  // CUDA_KERNEL_NODE_PARAMS_v1.
    Object function;
    std::array<unsigned, 3> grid;
    std::array<unsigned, 3> block;
    unsigned shared_bytes;
    void** arguments;
    void** extra;
  };
  struct EdgeData {  // CUgraphEdgeData.
    uint8_t from_port;
    uint8_t to_port;
    uint8_t type;
    std::array<uint8_t, 5> reserved;
  };

  // Opens the library, which stays loaded, and initializes the driver. It needs CUDA 12.3.
  static absl::StatusOr<CudaApi> Load(const std::string& library = "libcuda.so.1");

  // Running out of memory is an ENVIRONMENT failure, a launch that needs too many registers or
  // threads UNAVAILABLE, bad PTX COMPILE, and any other error a CRASH.
  absl::Status Check(Result result, const char* call) const;

  Result (*init)(unsigned flags);
  Result (*get_error_name)(Result, const char** name);
  Result (*device_get_count)(int* count);
  Result (*device_get)(int* device, int ordinal);
  Result (*device_get_uuid)(void* uuid, int device);
  Result (*context_retain)(Object* context, int device);
  Result (*context_release)(int device);
  Result (*context_set_current)(Object context);
  Result (*context_synchronize)();

  Result (*allocate)(Address* address, size_t bytes);
  Result (*free)(Address address);
  Result (*allocate_host)(void** memory, size_t bytes, unsigned flags);
  Result (*free_host)(void* memory);
  Result (*copy_to_device)(Address to, const void* from, size_t bytes, Object stream);
  Result (*copy_to_host)(void* to, Address from, size_t bytes, Object stream);
  Result (*copy_on_device)(Address to, Address from, size_t bytes, Object stream);
  Result (*fill)(Address to, unsigned char value, size_t bytes, Object stream);

  Result (*stream_create)(Object* stream, unsigned flags);
  Result (*stream_destroy)(Object stream);
  Result (*stream_synchronize)(Object stream);
  Result (*event_create)(Object* event, unsigned flags);
  Result (*event_destroy)(Object event);
  Result (*event_record)(Object event, Object stream);
  Result (*event_query)(Object event);
  Result (*event_synchronize)(Object event);
  Result (*event_elapsed)(float* milliseconds, Object start, Object end);

  Result (*module_load)(Object* module, const void* image, unsigned count, int* options,
                        void** values);
  Result (*module_unload)(Object module);
  Result (*module_get_function)(Object* function, Object module, const char* name);
  Result (*encode_tensor_map)(void* map, int type, uint32_t rank, Address data,
                              const uint64_t* sizes, const uint64_t* strides, const uint32_t* box,
                              const uint32_t* element_strides, int interleave, int swizzle,
                              int l2_promotion, int fill);
  Result (*launch)(Object function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   Object stream, void** arguments, void** extra);

  Result (*graph_create)(Object* graph, unsigned flags);
  Result (*graph_destroy)(Object graph);
  Result (*graph_add_kernel)(Object* node, Object graph, const Object* dependencies, size_t count,
                             const KernelNodeParams* params);
  Result (*graph_add_edges)(Object graph, const Object* from, const Object* to,
                            const EdgeData* data, size_t count);
  Result (*graph_instantiate)(Object* executable, Object graph, uint64_t flags);
  Result (*graph_set_params)(Object executable, Object node, const KernelNodeParams* params);
  Result (*graph_upload)(Object executable, Object stream);
  Result (*graph_launch)(Object executable, Object stream);
  Result (*graph_destroy_executable)(Object executable);
};

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_RUNTIME_CUDA_API_H_
