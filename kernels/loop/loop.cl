// The arithmetic and addressing of an expression with folds. How work is divided is up to each
// kernel.
//
// A row takes one or more passes (passes.h). A pass calls `evaluate` at each position, and merges
// the terms that it returns. `derive` then computes what is constant along the row from the totals.
// `pass` is always a constant, so each call compiles to only that pass's work.
//
// When rows are too few to fill the device, each is divided into `splits`, and the kernel is
// launched once for each `stage`. Stage s makes pass s over its split and saves the totals in
// `partials`. It gets the totals of earlier passes by merging what earlier stages saved.
//
// program.cc generates these lists, and the bodies of the functions below:
//
//   OPERANDS     X(name, dtype, stride, INPUT or OUTPUT)   stride is 0, 1, or 2 for "any"
//   READS        X(name, dtype, lanes, bytes, passes)      inputs that vary along a row
//   WRITES       X(name, dtype, lanes, bytes, passes)      outputs that do
//   REREADS      X(name, dtype, lanes, bytes, passes)      inputs that several passes load
//   SCALARS      X(name, dtype)
//   ROW_VALUES   X(name, dtype)                            nodes that are constant along a row
//   KEPT_VALUES  X(name, dtype, made_in, used_in)          nodes that a later pass reuses
//   TOTALS       X(name, type, identity, pass, compensated)
//
// `passes`, `made_in` and `used_in` are sets of bits. The host also defines ACROSS: whether the
// known strides are those between rows, rather than between columns.
#include "kernels/expression/functions.cl"
#include "kernels/loop/divisor.cl"
#include "kernels/tensor/axes.cl"

#pragma rooftune generated

#if INDEX_BITS == 64
typedef ulong unsigned_index_t;
#else
typedef uint unsigned_index_t;
#endif

#define INPUT global const
#define OUTPUT global
#define HAS_PASS(passes) ((passes) >> pass & 1)
#define STRIDE_OR(known, actual) (known <= 1 ? known : (actual))

typedef struct {
  Mapping runs;
  index_t stride;
} Strides;

// See geometry.h.
#define STRIDES_MEMBER(name, dtype, stride, access) Strides name;
typedef struct {
  Shape run_shape;
  OPERANDS(STRIDES_MEMBER)
  index_t rows;
  index_t runs;
  index_t columns;
  index_t splits;
  index_t stage;
} Geometry;

// Each operand at the start of one run, and the scalars.
#define RUN_MEMBERS(name, dtype, stride, access) \
  access STORED(dtype) * name;                   \
  index_t name##_stride;
#define VALUE_MEMBER(name, dtype) VALUE(dtype) name;
typedef struct {
  OPERANDS(RUN_MEMBERS)
  SCALARS(VALUE_MEMBER)
} Run;

// C has no empty structs, hence the `unused` members.
typedef struct {
  ROW_VALUES(VALUE_MEMBER)
  char unused;
} RowValues;

// What a pass loads, stores and keeps at one position.
#define STORED_MEMBER(name, dtype, stride, access) STORED(dtype) name;
#define KEPT_MEMBER(name, dtype, made_in, used_in) VALUE(dtype) name;
typedef struct {
  OPERANDS(STORED_MEMBER)
  KEPT_VALUES(KEPT_MEMBER)
} Element;

// The partial results of the folds.
#define TOTAL_MEMBER(name, type, identity, in_pass, compensated) type name;
typedef struct {
  TOTALS(TOTAL_MEMBER)
#if FOLD_PASSES == 0
  char unused;
#endif
} Totals;

#define BUFFER_PARAMETER(name, dtype, stride, access) access STORED(dtype)*restrict name,
#define SCALAR_PARAMETER(name, dtype) VALUE(dtype) name,
#define LOOP_PARAMETERS      \
  OPERANDS(BUFFER_PARAMETER) \
  SCALARS(SCALAR_PARAMETER) global Totals *partials, const Geometry geometry
#define BUFFER_NAME(name, dtype, stride, access) name,
#define SCALAR_ARGUMENT(name, dtype) name,
#define LOOP_ARGUMENTS OPERANDS(BUFFER_NAME) SCALARS(SCALAR_ARGUMENT) partials, geometry

// Initializes a Run that points to the starts of the buffers, from LOOP_PARAMETERS.
#define BUFFER_ARGUMENT(name, dtype, known, access) \
  name, ACROSS ? geometry.name.stride : STRIDE_OR(known, geometry.name.stride),
#define BUFFERS \
  { OPERANDS(BUFFER_ARGUMENT) SCALARS(SCALAR_ARGUMENT) }

// The divisions that find the coordinates are made once for all operands.
INLINE Run open_run(Run run, const Geometry* geometry, index_t row, index_t run_in_row) {
#define START_ADDRESS(name, dtype, stride, access) index_t name##_at = geometry->name.runs.offset;
#define ADD_COORDINATE(name, dtype, stride, access) \
  name##_at += coordinate * geometry->name.runs.strides[axis];
#define MOVE_POINTER(name, dtype, stride, access) run.name += name##_at;
  OPERANDS(START_ADDRESS)
  index_t position = run_in_row * geometry->rows + row;
  UNROLL_AXES
  for (int axis = 0; axis < MAX_RANK; axis++) {
    index_t coordinate = position;
    const bool is_last = axis + 1 == geometry->run_shape.rank;
    if (!is_last) {
      position = (unsigned_index_t)position / (unsigned_index_t)geometry->run_shape.sizes[axis];
      coordinate -= position * geometry->run_shape.sizes[axis];
    }
    OPERANDS(ADD_COORDINATE)
    if (is_last) break;
  }
  OPERANDS(MOVE_POINTER)
  // With one pointer for both, the compiler sees that each element is read before it is written.
  ALIAS_IN_PLACE
  return run;
}

INLINE Totals identities(void) {
#define SET_IDENTITY(name, type, identity, in_pass, compensated) totals.name = identity;
  Totals totals = {0};
  TOTALS(SET_IDENTITY)
  return totals;
}

// For argmax and argmin: NaN beats every number, and a tie goes to the lower index.
#define BEATS(x, y, loses) (!(x loses y) & !IS_NAN(y))
#define MERGE_WITH_INDEX(name, loses)                                                        \
  {                                                                                          \
    const bool wins_tie = !BEATS(a.name, b.name, loses) & (b.name##_index < a.name##_index); \
    const bool takes_b = BEATS(b.name, a.name, loses) | wins_tie;                            \
    a.name = takes_b ? b.name : a.name;                                                      \
    a.name##_index = takes_b ? b.name##_index : a.name##_index;                              \
  }

INLINE Totals merge(int pass, Totals a, Totals b) {
  MERGE
  return a;
}

// Totals that take any number of parts. Float sums use Kahan's compensation, so that their error
// does not grow with the row's length.
typedef struct {
  Totals totals;
  Totals lost;  // The rounding error so far of each compensated total.
} Running;

INLINE Running start_running(void) {
  const Running running = {identities(), {0}};
  return running;
}

INLINE Running accumulate(int pass, Running running, Totals part) {
#define ADD_LOST(name, type, identity, in_pass, compensated) \
  if (compensated && pass == in_pass) part.name += running.lost.name;
// Once the sum is infinite the compensation is NaN, which must not reach the sum.
#define FIND_LOST(name, type, identity, in_pass, compensated)       \
  if (compensated && pass == in_pass) {                             \
    const type lost = part.name - (sum.name - running.totals.name); \
    running.lost.name = lost - lost == 0 ? lost : 0;                \
  }
  TOTALS(ADD_LOST)
  const Totals sum = merge(pass, running.totals, part);
  TOTALS(FIND_LOST)
  running.totals = sum;
  return running;
}

// Whether this launch makes the pass itself, and whether an earlier stage has made it.
INLINE bool makes_pass(int pass, const Geometry* geometry) {
  return geometry->splits == 1 || pass == geometry->stage;
}

INLINE bool has_partials(int pass, const Geometry* geometry) {
  return geometry->splits > 1 && pass < geometry->stage;
}

// Where the totals of a row's splits lie in `partials`.
INLINE index_t first_partial(int pass, const Geometry* geometry, index_t row) {
  return (pass * geometry->rows + row) * geometry->splits;
}

#define NAME_SCALAR(name, dtype) const VALUE(dtype) name = run.name;
#define NAME_ROW_VALUE(name, dtype) VALUE(dtype) name = values.name;

// Adds the values that can be computed once `passes_ended` passes have, the last with `totals`.
INLINE RowValues derive(int passes_ended, Run run, const Geometry* geometry, RowValues values,
                        Totals totals) {
#define SAVE_ROW_VALUE(name, dtype) values.name = name;
  const index_t length = geometry->runs * geometry->columns;
  SCALARS(NAME_SCALAR)
  ROW_VALUES(NAME_ROW_VALUE)
  DERIVE
  ROW_VALUES(SAVE_ROW_VALUE)
  return values;
}

INLINE RowValues start_row(Run run, const Geometry* geometry) {
  const RowValues none = {0};
  return derive(0, run, geometry, none, identities());
}

// Stores the outputs that have one value for a row.
INLINE void finish_row(Run run, RowValues values){ROW_VALUES(NAME_ROW_VALUE) STORE_ROW_OUTPUTS}

// Fills in the outputs and kept values of `element`, which is at `index` in its row. Unless
// `exact`, it may use a Divisor, and then sets `failed` if its results must not be used.
INLINE Totals evaluate(int pass, Run run, RowValues values, Element* element, index_t index,
                       bool exact, bool* failed) {
  Totals terms = identities();
  SCALARS(NAME_SCALAR)
  ROW_VALUES(NAME_ROW_VALUE)
  EVALUATE
  return terms;
}

// Loads, evaluates and stores one position.
INLINE Totals visit_element(int pass, Run run, RowValues values, Element* element, index_t column,
                            index_t index) {
#define LOAD_ELEMENT(name, dtype, lanes, bytes, passes) \
  if (HAS_PASS(passes)) element->name = run.name[column * run.name##_stride];
#define STORE_ELEMENT(name, dtype, lanes, bytes, passes) \
  if (HAS_PASS(passes)) run.name[column * run.name##_stride] = element->name;
  READS(LOAD_ELEMENT)
  const Totals terms = evaluate(pass, run, values, element, index, /*exact=*/true, 0);
  WRITES(STORE_ELEMENT)
  return terms;
}
