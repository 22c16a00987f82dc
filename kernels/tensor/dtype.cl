// Indices and element types, for every kernel.
//
// The host defines INDEX_BITS, COMPUTE_CAPABILITY (0 where PTX cannot run), and a macro for each
// dtype that a kernel handles, such as -DIN=bf16. Then:
//
//   STORED(IN)      the type in memory: ushort for f16 and bf16, uchar for bool and 8-bit floats
//   VALUE(IN)       the type to compute in: float for the narrower floats
//   WIDEN(IN, x)    STORED to VALUE
//   NARROW(IN, x)   VALUE to STORED, rounding to nearest even
//   VECTOR(t, n)    the vector of n elements of a built-in type t; t itself for n = 1

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Signed, because strides may be negative.
#if INDEX_BITS == 64
typedef long index_t;
#else
typedef int index_t;
#endif

#if defined(__x86_64__) || defined(__aarch64__)
#define ON_CPU 1
#else
#define ON_CPU 0
#endif

#define INLINE static inline __attribute__((always_inline))
#define GROUP_SIZE_IS(n) __attribute__((reqd_work_group_size(n, 1, 1)))

#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b

#define STORED(dtype) JOIN(STORED_, dtype)
#define VALUE(dtype) JOIN(VALUE_, dtype)
#define WIDEN(dtype, x) JOIN(WIDEN_, dtype)(x)
#define NARROW(dtype, x) JOIN(NARROW_, dtype)(x)
#define VECTOR(type, n) JOIN(VECTOR_, n)(type)

#define VECTOR_1(type) type
#define VECTOR_2(type) type##2
#define VECTOR_4(type) type##4
#define VECTOR_8(type) type##8
#define VECTOR_16(type) type##16

#define STORED_f64 double
#define STORED_f32 float
#define STORED_f16 ushort
#define STORED_bf16 ushort
#define STORED_f8e4m3 uchar
#define STORED_f8e5m2 uchar
#define STORED_i64 long
#define STORED_i32 int
#define STORED_i16 short
#define STORED_i8 char
#define STORED_u64 ulong
#define STORED_u32 uint
#define STORED_u16 ushort
#define STORED_u8 uchar
#define STORED_bool uchar

#define VALUE_f64 double
#define VALUE_f32 float
#define VALUE_f16 float
#define VALUE_bf16 float
#define VALUE_f8e4m3 float
#define VALUE_f8e5m2 float
#define VALUE_i64 long
#define VALUE_i32 int
#define VALUE_i16 short
#define VALUE_i8 char
#define VALUE_u64 ulong
#define VALUE_u32 uint
#define VALUE_u16 ushort
#define VALUE_u8 uchar
#define VALUE_bool uchar

#define WIDEN_f64
#define WIDEN_f32
#define WIDEN_f16 widen_f16
#define WIDEN_bf16 widen_bf16
#define WIDEN_f8e4m3 widen_f8e4m3
#define WIDEN_f8e5m2 widen_f8e5m2
#define WIDEN_i64
#define WIDEN_i32
#define WIDEN_i16
#define WIDEN_i8
#define WIDEN_u64
#define WIDEN_u32
#define WIDEN_u16
#define WIDEN_u8
#define WIDEN_bool

#define NARROW_f64
#define NARROW_f32
#define NARROW_f16 narrow_f16
#define NARROW_bf16 narrow_bf16
#define NARROW_f8e4m3 narrow_f8e4m3
#define NARROW_f8e5m2 narrow_f8e5m2
#define NARROW_i64
#define NARROW_i32
#define NARROW_i16
#define NARROW_i8
#define NARROW_u64
#define NARROW_u32
#define NARROW_u16
#define NARROW_u8
#define NARROW_bool

INLINE float widen_bf16(ushort bits) { return as_float((uint)bits << 16); }

INLINE ushort narrow_bf16(float value) {
#if COMPUTE_CAPABILITY >= 80
  ushort bits;
  __asm__("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const uint bits = as_uint(value);
  const uint rounded = bits + 0x7fff + (bits >> 16 & 1);
  return value != value ? 0x7fc0 : rounded >> 16;
#endif
}

INLINE float widen_f16(ushort bits) {
#if COMPUTE_CAPABILITY
  float value;
  __asm__("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  return vload_half(0, (const half*)&bits);
#endif
}

INLINE ushort narrow_f16(float value) {
  ushort bits;
#if COMPUTE_CAPABILITY
  __asm__("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
  vstore_half_rte(value, 0, (half*)&bits);
#endif
  return bits;
}

// The 8-bit floats are converted with integer arithmetic, since NVIDIA's instructions saturate.

// The bits of a float that has the same exponent and mantissa, in a format with this bias.
#define REBIAS(mantissa_bits, bias, size) (((size) << (23 - mantissa_bits)) + ((127 - bias) << 23))

INLINE float widen_f8e4m3(uchar bits) {
  const uint size = bits & 0x7f;
  const float finite = size < 8 ? size * 0x1p-9f : as_float(REBIAS(3, 7, size));
  return as_float(as_uint(size == 0x7f ? NAN : finite) | (uint)(bits & 0x80) << 24);
}

INLINE float widen_f8e5m2(uchar bits) {
  const uint size = bits & 0x7f;
  const float finite = size < 4 ? size * 0x1p-16f : as_float(REBIAS(2, 15, size));
  const float special = size == 0x7c ? INFINITY : NAN;
  return as_float(as_uint(size >= 0x7c ? special : finite) | (uint)(bits & 0x80) << 24);
}

// The bits of the nearest size. They go on counting past the format's greatest.
INLINE uint round_to_float8(float value, uint mantissa_bits, uint bias) {
  const uint dropped = 23 - mantissa_bits;
  const uint size = as_uint(value) & 0x7fffffff;
  const uint least_normal = (128 - bias) << 23;
  // The sum's last bit is worth one subnormal step, so the addition does the rounding.
  const uint shifter = least_normal + (dropped << 23);
  const uint subnormal = as_uint(as_float(size) + as_float(shifter)) - shifter;
  const uint rebiased = size - ((127 - bias) << 23);
  const uint normal = (rebiased + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
  return size < least_normal ? subnormal : normal;
}

INLINE uchar narrow_f8e4m3(float value) {
  return min(round_to_float8(value, 3, 7), 0x7fu) | (as_uint(value) >> 24 & 0x80);
}

INLINE uchar narrow_f8e5m2(float value) {
  const uint size = value != value ? 0x7e : min(round_to_float8(value, 2, 15), 0x7cu);
  return size | (as_uint(value) >> 24 & 0x80);
}
