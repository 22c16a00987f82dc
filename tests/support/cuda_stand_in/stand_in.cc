#include "tests/support/cuda_stand_in/stand_in.h"

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

extern "C" {
StandInState stand_in_state;
}

namespace {

constexpr int kOutOfMemory = 2;
constexpr int kInvalidPtx = 218;
constexpr int kNotFound = 500;
constexpr int kNotReady = 600;
constexpr int kIllegalAddress = 700;

using Command = std::function<void()>;
struct Event {
  int64_t position = 0;  // How many commands were submitted before it.
};
struct NodeParams {
  const char* function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** arguments;
};
struct Graph {
  std::vector<Command> nodes;
};

constexpr char kAdd[] = "add";
constexpr char kAddMapped[] = "add_mapped";
constexpr char kFault[] = "fault";
std::vector<Command> queued;
int64_t submitted = 0;

int Result() { return stand_in_state.faulted ? kIllegalAddress : 0; }

int Submit(Command command) {
  queued.push_back(std::move(command));
  submitted++;
  return Result();
}

int Synchronize() {
  for (const Command& command : queued)
    command();
  queued.clear();
  return Result();
}

int Copy(void* to, const void* from, size_t bytes) {
  return Submit([=] { std::memcpy(to, from, bytes); });
}

// Reads the arguments at once, as CUDA does.
Command Kernel(const char* function, unsigned threads, void** arguments) {
  if (function == kFault) return [] { stand_in_state.faulted = true; };
  void* const address = function == kAdd ? arguments[0] : static_cast<char*>(arguments[2]) + 128;
  return [x = *static_cast<int**>(address), n = *static_cast<int*>(arguments[1]), threads] {
    for (unsigned i = 0; i < threads; i++)
      x[i] += n;
  };
}

Command Kernel(const NodeParams* params) {
  return Kernel(params->function, params->grid[0] * params->block[0], params->arguments);
}

template <typename T>
int Create(T** object, T value = {}) {
  *object = new T(std::move(value));
  stand_in_state.live_objects++;
  return 0;
}

template <typename T>
int Destroy(T* object) {
  delete object;
  stand_in_state.live_objects--;
  return 0;
}

int Allocate(void** memory, size_t bytes) {
  if (bytes > StandInState::kMemoryBytes) return kOutOfMemory;
  *memory = std::malloc(bytes);
  stand_in_state.live_objects++;
  return 0;
}

int Free(void* memory) {
  stand_in_state.frees_with_work_queued += queued.empty() ? 0 : 1;
  std::free(memory);
  stand_in_state.live_objects--;
  return 0;
}

template <typename T>
int Give(T* out, T value) {
  *out = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.
extern "C" {

int cuInit(unsigned) { return 0; }
int cuGetErrorName(int error, const char** name) {
  return Give(name, error == kIllegalAddress ? "CUDA_ERROR_ILLEGAL_ADDRESS" : nullptr);
}
int cuDeviceGetCount(int* count) { return Give(count, 2); }
int cuDeviceGet(int* device, int ordinal) { return Give(device, ordinal); }
int cuDeviceGetUuid_v2(void* uuid, int device) {
  std::memset(uuid, device * StandInState::kUuid, 16);
  return 0;
}
int cuDevicePrimaryCtxRetain(void** context, int) {
  stand_in_state = {.live_objects = 1};
  return Give<void*>(context, &stand_in_state);
}
int cuDevicePrimaryCtxRelease_v2(int) {
  stand_in_state.live_objects--;
  return 0;
}
int cuCtxSetCurrent(void*) { return 0; }
int cuCtxSynchronize() { return Synchronize(); }

int cuMemAlloc_v2(void** address, size_t bytes) { return Allocate(address, bytes); }
int cuMemFree_v2(void* address) { return Free(address); }
int cuMemHostAlloc(void** memory, size_t bytes, unsigned) { return Allocate(memory, bytes); }
int cuMemFreeHost(void* memory) { return Free(memory); }
int cuMemcpyHtoDAsync_v2(void* to, void* from, size_t bytes, int*) { return Copy(to, from, bytes); }
int cuMemcpyDtoHAsync_v2(void* to, void* from, size_t bytes, int*) { return Copy(to, from, bytes); }
int cuMemcpyDtoDAsync_v2(void* to, void* from, size_t bytes, int*) { return Copy(to, from, bytes); }
int cuMemsetD8Async(void* to, unsigned char value, size_t bytes, int*) {
  return Submit([=] { std::memset(to, value, bytes); });
}

int cuStreamCreate(int** stream, unsigned) { return Create(stream); }
int cuStreamDestroy_v2(int* stream) { return Destroy(stream); }
int cuStreamSynchronize(int*) { return Synchronize(); }
int cuEventCreate(Event** event, unsigned) { return Create(event); }
int cuEventDestroy_v2(Event* event) { return Destroy(event); }
int cuEventRecord(Event* event, int*) { return Give(&event->position, submitted); }
int cuEventQuery(Event* event) {
  return submitted - std::ssize(queued) < event->position ? kNotReady : Result();
}
int cuEventSynchronize(Event*) { return Synchronize(); }
// Each command takes a millisecond.
int cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  return Give(milliseconds, static_cast<float>(end->position - start->position));
}

int cuModuleLoadDataEx(std::string** module, const char* ptx, unsigned, int*, void** values) {
  if (std::strstr(ptx, "%envreg") == nullptr && std::strstr(ptx, ".entry") != nullptr) {
    return Create(module, std::string(ptx));
  }
  constexpr char kLog[] = "ptxas: syntax error";
  std::memcpy(values[0], kLog, sizeof kLog);
  return kInvalidPtx;
}
int cuModuleUnload(std::string* module) { return Destroy(module); }
int cuModuleGetFunction(const char** function, std::string* module, const char* name) {
  if (module->find(std::string(".entry ") + name + "(") == std::string::npos) return kNotFound;
  if (std::strcmp(name, kAddMapped) == 0) return Give<const char*>(function, kAddMapped);
  return Give<const char*>(function, std::strcmp(name, kAdd) == 0 ? kAdd : kFault);
}
int cuTensorMapEncodeTiled(void** map, unsigned type, unsigned, void* data, const uint64_t* sizes,
                           const uint64_t* strides, const uint32_t* box, const uint32_t*, int,
                           unsigned swizzle, int, int) {
  stand_in_state.encoded = {type,       swizzle,    sizes[0], sizes[1], sizes[2],
                            strides[0], strides[1], box[0],   box[1],   box[2]};
  return reinterpret_cast<uintptr_t>(map) % 64 == 0 ? Give(map, data) : 1;
}
int cuLaunchKernel(const char* function, unsigned grid, unsigned, unsigned, unsigned block,
                   unsigned, unsigned, unsigned, int*, void** arguments, void**) {
  stand_in_state.plain_launches++;
  return Submit(Kernel(function, grid * block, arguments));
}

int cuGraphCreate(Graph** graph, unsigned) { return Create(graph); }
int cuGraphDestroy(Graph* graph) { return Destroy(graph); }
// A node is its index.
int cuGraphAddKernelNode(size_t* node, Graph* graph, void*, size_t, const NodeParams* params) {
  graph->nodes.push_back(Kernel(params));
  return Give(node, graph->nodes.size() - 1);
}
int cuGraphAddDependencies_v2(Graph*, size_t* from, size_t* to, const uint8_t* edge, size_t) {
  stand_in_state.programmatic_edges += edge != nullptr && edge[0] == 1 && edge[2] == 1 ? 1 : 0;
  return *from + 1 == *to ? 0 : 1;
}
int cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, uint64_t) {
  return Create(executable, *graph);
}
int cuGraphExecKernelNodeSetParams(Graph* executable, size_t node, const NodeParams* params) {
  stand_in_state.node_updates++;
  executable->nodes[node] = Kernel(params);
  return 0;
}
int cuGraphUpload(Graph*, int*) { return 0; }
int cuGraphLaunch(Graph* executable, int*) {
  stand_in_state.graph_launches++;
  for (const Command& node : executable->nodes)
    Submit(node);
  return Result();
}
int cuGraphExecDestroy(Graph* executable) { return Destroy(executable); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
