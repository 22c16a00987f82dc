// Prefetching, for the CPU kernels.
#include "kernels/tensor/dtype.cl"

#define LINE_BYTES 64

// Asks for a line to be brought into the L2 cache. The address need not be valid. OpenCL's own
// prefetch() does nothing on PoCL.
INLINE void prefetch_line(global const void* address) {
#if ON_CPU
  __builtin_prefetch((const void*)(size_t)address, /*write=*/0, /*locality=*/2);
#endif
}
