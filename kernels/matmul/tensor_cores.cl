// What all kernels for NVIDIA's tensor cores share. The host defines FORMAT.
//
// One instruction multiplies a *slice*: 32 bytes of k, whatever the format.
#include "kernels/tensor/dtype.cl"

#define PTX __asm__ volatile

#define FORMAT_F16 0
#define FORMAT_BF16 1
#define FORMAT_TF32 2
#define FORMAT_SPLIT 3
#define FORMAT_F64 4
#define FORMAT_F8E4M3 5
#define FORMAT_F8E5M2 6
#define FORMAT_I8 7
#define IS_FLOAT8 (FORMAT == FORMAT_F8E4M3 || FORMAT == FORMAT_F8E5M2)

#if FORMAT == FORMAT_F16
#define PTX_TYPE "f16"
#define IN_BYTES 2
#elif FORMAT == FORMAT_BF16 || FORMAT == FORMAT_SPLIT
#define PTX_TYPE "bf16"
#define IN_BYTES 2
#elif FORMAT == FORMAT_TF32
#define PTX_TYPE "tf32"
#define IN_BYTES 4
#elif FORMAT == FORMAT_F8E4M3
#define PTX_TYPE "e4m3"
#define IN_BYTES 1
#elif FORMAT == FORMAT_F8E5M2
#define PTX_TYPE "e5m2"
#define IN_BYTES 1
#elif FORMAT == FORMAT_I8
#define PTX_TYPE "s8"
#define IN_BYTES 1
#else
#define PTX_TYPE "f64"
#define IN_BYTES 8
#endif

// A 32-bit accumulator: its type in OpenCL and in PTX, and its register's constraint.
#if FORMAT == FORMAT_I8
#define SUM uint
#define PTX_SUM "s32"
#define SUM_REGISTER "r"
#else
#define SUM float
#define PTX_SUM "f32"
#define SUM_REGISTER "f"
#endif
typedef SUM sum_t;

#define SLICE_DEPTH (32 / IN_BYTES)

// Rounds two floats to `type`, "f16" or "bf16", into the halves of the word `pair`.
#define ROUND_PAIR(type, pair, first, second) \
  __asm__("cvt.rn." type "x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second))

// PTX addresses local memory by a 32-bit offset.
INLINE uint local_address(local const void* pointer) { return (uint)(ulong)pointer; }

INLINE uint lane_id(void) { return (uint)get_local_id(0) % 32; }

INLINE void sync_warp(void) { PTX("bar.warp.sync -1;" ::: "memory"); }

// The shuffle tells the assembler that all lanes of a warp get the same value.
INLINE uint warp_id(void) {
  uint warp;
  PTX("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(warp) : "r"((uint)get_local_id(0) / 32));
  return warp;
}
