// What a kernel does while the one before it still runs. See early_start.h for the host's side.
//
// In a CUDA graph on Hopper and later, a kernel starts early. It waits for the kernels before it at
// its first branch or load, or where it calls await_earlier_kernels (runtime/ptx.h). Until then it
// may not touch global memory, but it may prefetch: the L2 cache is coherent, so that is right even
// if the data is still being written. A model's weights then load during the short kernels between
// two products, when memory would be idle.
#include "kernels/tensor/dtype.cl"

// Each of the first `groups` groups takes `share` units of 16 bytes, from unit `first` on.
typedef struct {
  index_t first;
  index_t share;
  index_t groups;
} Prefetch;

INLINE void prefetch_operand(global const void* data, const Prefetch* prefetch) {
#if COMPUTE_CAPABILITY >= 90
  const index_t group = get_group_id(0);
  if (get_local_id(0) != 0 || group >= prefetch->groups) return;
  const ulong from = (ulong)data + 16 * (ulong)(prefetch->first + group * prefetch->share);
  __asm__ volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from),
                   "r"(16 * (uint)prefetch->share));
#endif
}

// Every work-item must call it, and in one place.
INLINE void await_earlier_kernels(void) {
#if COMPUTE_CAPABILITY >= 90
  __asm__ volatile("//await_earlier_kernels" ::: "memory");
#endif
}
