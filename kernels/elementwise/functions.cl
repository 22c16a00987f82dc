// The element-wise functions, and their operands along one row of the output.
//
// The host also defines APPLY (one of the functions), WORK_IS_BOOL, and LHS_KIND, RHS_KIND and
// MASK_KIND. mask_where's value takes the place of `rhs`.
#include "kernels/elementwise/elements.cl"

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
INLINE work_t apply_maximum(work_t a, work_t b, bool mask) { return a > b || IS_NAN(a) ? a : b; }
INLINE work_t apply_minimum(work_t a, work_t b, bool mask) { return a < b || IS_NAN(a) ? a : b; }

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

// The kinds of operand. One that the function lacks is a SCALAR.
#define SCALAR 0
#define FIXED 1    // A tensor with stride 0 along the row.
#define DENSE 2    // One with stride 1.
#define STRIDED 3  // Any other.

// An operand's arguments. A scalar's buffer is a stand-in that is never read.
#define OPERAND(name, type, scalar_type)                                            \
  global const type *name##_data, const Mapping name##_rows, index_t name##_stride, \
      scalar_type name##_scalar

// The output is `rows` of `columns` along its innermost axis. A row takes `parts` work-items. The
// host defines OUT_KIND too.
#define MAP_PARAMETERS                                                                      \
  OPERAND(lhs, in_t, work_t), OPERAND(rhs, in_t, work_t), OPERAND(mask, uchar, uchar),      \
      global out_t *out_data, const Mapping out_rows, index_t out_stride, const Shape rows, \
      index_t columns, index_t parts, index_t items

#define OPERAND_ROW(type, value_type) \
  struct {                            \
    global const type* first;         \
    index_t stride;                   \
    value_type fixed;                 \
  }

typedef struct {
  OPERAND_ROW(in_t, work_t) lhs, rhs;
  OPERAND_ROW(uchar, uchar) mask;
  global out_t* out;
  index_t out_stride;
} Row;

#define OPEN_OPERAND(row, number, name, kind, convert)                \
  row.name.first = name##_data + locate(&rows, &name##_rows, number); \
  row.name.stride = kind == DENSE ? 1 : name##_stride;                \
  row.name.fixed = kind == FIXED ? convert(*row.name.first) : name##_scalar

// Fills in `row` from MAP_PARAMETERS.
#define OPEN_ROW(row, number)                            \
  OPEN_OPERAND(row, number, lhs, LHS_KIND, to_work);     \
  OPEN_OPERAND(row, number, rhs, RHS_KIND, to_work);     \
  OPEN_OPERAND(row, number, mask, MASK_KIND, (uchar));   \
  row.out = out_data + locate(&rows, &out_rows, number); \
  row.out_stride = OUT_KIND == DENSE ? 1 : out_stride

// The operands that vary along the row take the elements given, and the others ignore them.
#define MAP_ELEMENTS(row, left, right, selected)                     \
  to_output(APPLY(LHS_KIND > FIXED ? to_work(left) : row.lhs.fixed,  \
                  RHS_KIND > FIXED ? to_work(right) : row.rhs.fixed, \
                  MASK_KIND > FIXED ? (selected) : row.mask.fixed))

INLINE out_t map_column(Row row, index_t column) {
  return MAP_ELEMENTS(row, row.lhs.first[column * row.lhs.stride],
                      row.rhs.first[column * row.rhs.stride],
                      row.mask.first[column * row.mask.stride]);
}
