// The wgmma instruction: four warps multiply a *slab* of 64 rows of A by TILE_N columns of B, both
// in local memory, into TILE_N / 2 accumulators a work-item.
//
// With lane = 4 * g + t, accumulator 4 * j + i of warp w holds the element at
// row 16 * w + g + 8 * (i / 2) and column 8 * j + 2 * t + i % 2.
#include "kernels/matmul/tma.cl"

#define SLAB_ROWS 64
#define SLAB_ACCUMULATORS (TILE_N / 2)

// An asm statement has to spell out its registers: NAMES_n and OPERANDS_n do so for n columns.
#define TWO(d, i) "+" SUM_REGISTER(d[i]), "+" SUM_REGISTER(d[i + 1])
#define EIGHT(d, i) TWO(d, i), TWO(d, i + 2), TWO(d, i + 4), TWO(d, i + 6)
#define NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define NAMES_32 NAMES_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_48 NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define NAMES_64 NAMES_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_80 NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define NAMES_96 NAMES_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_112 NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define NAMES_128 NAMES_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_144 NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define NAMES_160 NAMES_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define NAMES_176 NAMES_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define NAMES_192 NAMES_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define NAMES_208 NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define NAMES_224 NAMES_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define NAMES_240 NAMES_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define NAMES_256 NAMES_240 ", %120, %121, %122, %123, %124, %125, %126, %127"
#define OPERANDS_16(d) EIGHT(d, 0)
#define OPERANDS_32(d) OPERANDS_16(d), EIGHT(d, 8)
#define OPERANDS_48(d) OPERANDS_32(d), EIGHT(d, 16)
#define OPERANDS_64(d) OPERANDS_48(d), EIGHT(d, 24)
#define OPERANDS_80(d) OPERANDS_64(d), EIGHT(d, 32)
#define OPERANDS_96(d) OPERANDS_80(d), EIGHT(d, 40)
#define OPERANDS_112(d) OPERANDS_96(d), EIGHT(d, 48)
#define OPERANDS_128(d) OPERANDS_112(d), EIGHT(d, 56)
#define OPERANDS_144(d) OPERANDS_128(d), EIGHT(d, 64)
#define OPERANDS_160(d) OPERANDS_144(d), EIGHT(d, 72)
#define OPERANDS_176(d) OPERANDS_160(d), EIGHT(d, 80)
#define OPERANDS_192(d) OPERANDS_176(d), EIGHT(d, 88)
#define OPERANDS_208(d) OPERANDS_192(d), EIGHT(d, 96)
#define OPERANDS_224(d) OPERANDS_208(d), EIGHT(d, 104)
#define OPERANDS_240(d) OPERANDS_224(d), EIGHT(d, 112)
#define OPERANDS_256(d) OPERANDS_240(d), EIGHT(d, 120)
#define ACCUMULATOR_NAMES JOIN(NAMES_, TILE_N)
#define ACCUMULATOR_OPERANDS(d) JOIN(OPERANDS_, TILE_N)(d)

#define TEXT(x) TEXT_EXPANDED(x)
#define TEXT_EXPANDED(x) #x

// The options are the operands' signs, which integers lack, and their transposes, which only the
// 16-bit forms have.
#if FORMAT == FORMAT_TF32
#define WGMMA_DEPTH "k8"
#define WGMMA_OPTIONS ", 1, 1"
#elif FORMAT == FORMAT_I8
#define WGMMA_DEPTH "k32"
#define WGMMA_OPTIONS ""
#elif IS_FLOAT8
#define WGMMA_DEPTH "k32"
#define WGMMA_OPTIONS ", 1, 1"
#else
#define WGMMA_DEPTH "k16"
#define WGMMA_OPTIONS ", 1, 1, " TEXT(A_OUTER_MAJOR) ", " TEXT(B_OUTER_MAJOR)
#endif

#define WGMMA_INTO_ACCUMULATORS                                \
  "wgmma.mma_async.sync.aligned.m64n" TEXT(TILE_N) WGMMA_DEPTH \
      "." PTX_SUM "." PTX_TYPE "." PTX_TYPE " {" ACCUMULATOR_NAMES "}"

// A descriptor counts local memory in units of 16 bytes.
INLINE uint unit_of(uint address) { return (address & 0x3ffff) / 16; }

// Describes an operand that starts `offset` bytes into a tile of swizzled boxes with rows of
// `row_bytes`. `box_bytes` is the distance to the next box, for an outer-major operand that spans
// several. All but the tile's address are constants, so each slice costs one 32-bit addition.
INLINE ulong descriptor_at(uint unit, uint offset, uint row_bytes, uint box_bytes) {
  const uint swizzle = row_bytes == 128 ? 1 : row_bytes == 64 ? 2 : 3;
  const uint low = unit + (offset / 16 + (box_bytes / 16 << 16));
  const uint high = 8 * row_bytes / 16 | swizzle << 30;
  ulong descriptor;
  __asm__("mov.b64 %0, {%1, %2};" : "=l"(descriptor) : "r"(low), "r"(high));
  return descriptor;
}

INLINE ulong matrix_descriptor(uint tile, uint offset, uint row_bytes, uint box_bytes) {
  return descriptor_at(unit_of(tile), offset, row_bytes, box_bytes);
}

// Comes before each run of multiplications.
INLINE void begin_products(void) { PTX(SM90A "wgmma.fence.sync.aligned;" ::: "memory"); }

// Starts d = a * b + (accumulate ? d : 0).
INLINE void multiply_slab(sum_t* d, ulong a, ulong b, int accumulate) {
  PTX(SM90A "{ .reg .pred p; setp.ne.b32 p, %[accumulate], 0; " WGMMA_INTO_ACCUMULATORS
            ", %[a], %[b], p" WGMMA_OPTIONS "; }"
      : ACCUMULATOR_OPERANDS(d)
      : [a] "l"(a), [b] "l"(b), [accumulate] "r"(accumulate));
}

// Closes a run of multiplications.
INLINE void commit_products(void) { PTX(SM90A "wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all but the `latest` runs.
#define AWAIT_PRODUCTS(latest) PTX(SM90A "wgmma.wait_group.sync.aligned " #latest ";" ::: "memory")

// Keeps the compiler, which takes a multiplication to end at once, from reading `d` any earlier.
INLINE void pin_slab(sum_t* d) { PTX("" : ACCUMULATOR_OPERANDS(d)::"memory"); }
