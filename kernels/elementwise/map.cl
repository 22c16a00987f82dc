// Applies APPLY, one of the functions below, to up to three broadcast operands.
//
// The output is seen as rows along its innermost axis, and each row is cut into spans. A work-item
// takes one span, packet by packet: a single packet on a GPU, and many on a CPU.
//
// The host also defines OPERANDS, and WORK_IS_BOOL. mask_where's value takes the place of `rhs`.
#include "kernels/elementwise/elements.cl"

typedef PACKET(uchar, WIDTH, WIDTH) MaskPacket;
DEFINE_LOAD(load_mask, MaskPacket, uchar, WIDTH)

// Integers wrap around, which only unsigned arithmetic promises.
#if IS_FLOAT(WORK)
typedef work_t ring_t;
#else
typedef ulong ring_t;
#endif

INLINE work_t apply_copy(work_t a, work_t b, bool mask) { return a; }
INLINE work_t apply_mask_where(work_t a, work_t b, bool mask) { return mask ? b : a; }

INLINE work_t apply_add(work_t a, work_t b, bool mask) {
  return WORK_IS_BOOL ? a || b : (work_t)((ring_t)a + (ring_t)b);
}
INLINE work_t apply_subtract(work_t a, work_t b, bool mask) { return (ring_t)a - (ring_t)b; }
INLINE work_t apply_multiply(work_t a, work_t b, bool mask) { return (ring_t)a * (ring_t)b; }
INLINE work_t apply_maximum(work_t a, work_t b, bool mask) { return a > b || a != a ? a : b; }
INLINE work_t apply_minimum(work_t a, work_t b, bool mask) { return a < b || a != a ? a : b; }

INLINE work_t apply_equal(work_t a, work_t b, bool mask) { return a == b; }
INLINE work_t apply_not_equal(work_t a, work_t b, bool mask) { return a != b; }
INLINE work_t apply_less(work_t a, work_t b, bool mask) { return a < b; }
INLINE work_t apply_less_equal(work_t a, work_t b, bool mask) { return a <= b; }
INLINE work_t apply_greater(work_t a, work_t b, bool mask) { return a > b; }
INLINE work_t apply_greater_equal(work_t a, work_t b, bool mask) { return a >= b; }

#if IS_FLOAT(WORK)
INLINE work_t apply_divide(work_t a, work_t b, bool mask) { return DIVIDE(WORK, a, b); }
INLINE work_t apply_exp(work_t a, work_t b, bool mask) { return exp(a); }
INLINE work_t apply_tanh(work_t a, work_t b, bool mask) { return tanh(a); }
INLINE work_t apply_rsqrt(work_t a, work_t b, bool mask) { return rsqrt(a); }
#endif

// An operand's arguments. A scalar's buffer is a stand-in, and is never read.
#define OPERAND(name, type, scalar_type)                                                 \
  global const type *name##_data, const Mapping name##_rows, const Access name##_access, \
      index_t name##_is_scalar, scalar_type name##_scalar

#define ROW_OF(name) (name##_data + locate(&rows, &name##_rows, row))

kernel void elementwise_map(OPERAND(lhs, in_t, work_t), OPERAND(rhs, in_t, work_t),
                            OPERAND(mask, uchar, uchar), global out_t* out_data,
                            const Mapping out_rows, const Access out_access, const Shape rows,
                            index_t columns, index_t span, index_t spans_per_row, index_t spans) {
  const bool reads_rhs = OPERANDS > 1 && !rhs_is_scalar;
  const bool reads_mask = OPERANDS > 2 && !mask_is_scalar;
  for (index_t item = get_global_id(0); item < spans; item += get_global_size(0)) {
    const index_t row = item / spans_per_row;
    const index_t begin = (item - row * spans_per_row) * span;
    const index_t end = min(begin + span, columns);
    global const in_t* lhs = ROW_OF(lhs);
    global const in_t* rhs = ROW_OF(rhs);
    global const uchar* mask = ROW_OF(mask);
    global out_t* out = ROW_OF(out);

    for (index_t column = begin; column < end; column += WIDTH) {
      const int count = min(end - column, (index_t)WIDTH);
      InPacket a = {0};
      InPacket b = {0};
      MaskPacket m = {0};
      if (!lhs_is_scalar) a = load_packet(lhs + column * lhs_access.stride, lhs_access, count);
      if (reads_rhs) b = load_packet(rhs + column * rhs_access.stride, rhs_access, count);
      if (reads_mask) m = load_mask(mask + column * mask_access.stride, mask_access, count);

      OutPacket result;
#pragma unroll
      for (int lane = 0; lane < WIDTH; lane++) {
        const work_t left = lhs_is_scalar ? lhs_scalar : to_work(a.lanes[lane]);
        const work_t right = reads_rhs ? to_work(b.lanes[lane]) : rhs_scalar;
        const bool selected = reads_mask ? m.lanes[lane] : mask_scalar;
        result.lanes[lane] = to_output(APPLY(left, right, selected));
      }
      store_packet(out + column * out_access.stride, out_access, count, result);
    }
  }
}
