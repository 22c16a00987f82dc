// Unpacks weights into the pairs of 16-bit floats that NVIDIA's tensor cores take. Each weight is
// code * scale + offset, rounded to the activations' dtype.
#include "kernels/matmul/tensor_cores.cl"
#include "kernels/quantized/weights.cl"

// A mantissa whose last bit is worth 1 turns a code into a float with one OR and one subtraction.
// If that float and the scales have the activations' dtype, one instruction takes a whole pair.
#if SCALES_MATCH && (BITS == 4 || FORMAT == FORMAT_F16)
#define PAIR_MASK (CODE_MASK * 0x10001)
#if FORMAT == FORMAT_F16
#define PAIR_OF_ONES 0x3c003c00
#define PAIR_OF_BASES 0x64006400  // 1024.
#else
#define PAIR_OF_ONES 0x3f803f80
#define PAIR_OF_BASES 0x43004300  // 128.
#endif

typedef uint factor_t;

INLINE factor_t factor_of(scale_t stored) { return stored * 0x10001u; }

INLINE uint fma_pairs(uint a, uint b, uint c) {
  uint result;
  __asm__("fma.rn." PTX_TYPE "x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  return result;
}

// The pair of codes at bit `shift` of each half of the word.
INLINE uint unpack_pair(uint word, uint shift, factor_t scale, factor_t offset) {
  uint based;  // (a & b) | c. The assembler takes two instructions for that if left to itself.
  __asm__("lop3.b32 %0, %1, %2, %3, 0xea;"
          : "=r"(based)
          : "r"(word >> shift), "r"(PAIR_MASK), "r"(PAIR_OF_BASES));
  return fma_pairs(fma_pairs(based, PAIR_OF_ONES, PAIR_OF_BASES | 0x80008000), scale, offset);
}
#else
typedef float factor_t;

INLINE factor_t factor_of(scale_t stored) { return WIDEN(SCALE, stored); }

INLINE float code_as_float(uint word, uint shift) {
  return as_float((word >> shift & CODE_MASK) | as_uint(0x1p23f)) - 0x1p23f;
}

INLINE uint unpack_pair(uint word, uint shift, factor_t scale, factor_t offset) {
  uint pair;
  ROUND_PAIR(PTX_TYPE, pair, code_as_float(word, shift) * scale + offset,
             code_as_float(word, shift + 16) * scale + offset);
  return pair;
}
#endif
