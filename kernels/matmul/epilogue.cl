// The element-wise expression that a fused matmul applies to its product. See epilogue.h for the
// host's side.
//
// Every kernel that can write the output ends its parameters with EPILOGUE_PARAMETERS, and makes an
// `Epilogue` of them with OPEN_EPILOGUE, or passes them on with EPILOGUE_ARGUMENTS. All are empty
// unless the host defines EPILOGUE. If it does, the kernel rounds each sum to the product's dtype
// as usual, and passes it to one of the finish_ functions instead of storing it. Rows are numbered
// through the whole batch.
//
// The host also defines EPILOGUE_RUN, the most elements that are finished at once,
// EPILOGUE_ALIGNED, whether each such run of every dense operand is one aligned vector, and
// EPILOGUE_ROW_RANK.
#include "kernels/matmul/operands.cl"

#if !EPILOGUE
typedef int Epilogue;
#define EPILOGUE_PARAMETERS
#define EPILOGUE_ARGUMENTS
#define OPEN_EPILOGUE 0
#else
#include "kernels/expression/functions.cl"

// Defines the function `expression`, and three lists:
//
//   EPILOGUE_INPUTS(X)      X(name, dtype, how it varies along a row)
//   EPILOGUE_OUTPUTS(X)     X(name, dtype)
//   EXPRESSION_SCALARS(X)   X(name, dtype)
#pragma rooftune generated
DEFINE_EXPRESSION

enum { FIXED, DENSE, STRIDED };

// The rows' axes count from the innermost.
typedef struct {
  index_t rows;
  index_t columns;
  index_t row_sizes[EPILOGUE_ROW_RANK];
} EpilogueShape;

typedef struct {
  index_t offset;
  index_t column_stride;
  index_t row_strides[EPILOGUE_ROW_RANK];
} EpilogueLayout;

#define INPUT_PARAMETER(name, dtype, kind) \
  , global const STORED(dtype)*restrict name, const EpilogueLayout name##_layout
#define OUTPUT_PARAMETER(name, dtype) , global STORED(dtype)* restrict name
#define SCALAR_PARAMETER(name, dtype) , VALUE(dtype) name
#define EPILOGUE_PARAMETERS                                             \
  , const EpilogueShape epilogue_shape EPILOGUE_INPUTS(INPUT_PARAMETER) \
        EPILOGUE_OUTPUTS(OUTPUT_PARAMETER) EXPRESSION_SCALARS(SCALAR_PARAMETER)

#define INPUT_MEMBER(name, dtype, kind) \
  global const STORED(dtype) * name;    \
  EpilogueLayout name##_layout;
#define OUTPUT_MEMBER(name, dtype) global STORED(dtype) * name;
#define SCALAR_MEMBER(name, dtype) VALUE(dtype) name;
typedef struct {
  EpilogueShape shape;
  EPILOGUE_INPUTS(INPUT_MEMBER)
  EPILOGUE_OUTPUTS(OUTPUT_MEMBER)
  EXPRESSION_SCALARS(SCALAR_MEMBER)
} Epilogue;

#define INPUT_VALUE(name, dtype, kind) , name, name##_layout
#define OTHER_VALUE(name, dtype) , name
#define EPILOGUE_VALUES                                                     \
  epilogue_shape EPILOGUE_INPUTS(INPUT_VALUE) EPILOGUE_OUTPUTS(OTHER_VALUE) \
      EXPRESSION_SCALARS(OTHER_VALUE)
#define EPILOGUE_ARGUMENTS , EPILOGUE_VALUES
#define OPEN_EPILOGUE \
  { EPILOGUE_VALUES }

// An aligned run is loaded and stored as words, because some compilers split a vector of narrow
// elements into many accesses.
#define RUN_WORDS(dtype) ((EPILOGUE_RUN * sizeof(STORED(dtype)) + 3) / 4)
#define RUN_OF(dtype)                  \
  union {                              \
    uint words[RUN_WORDS(dtype)];      \
    STORED(dtype) lanes[EPILOGUE_RUN]; \
  }
#define LOADS_WORDS(kind) (kind == DENSE && EPILOGUE_ALIGNED)

// One run of each input, in either its words or its lanes. They are no union, since a compiler
// would then unpack the words right after the load, and so wait for it.
#define INPUT_RUN_MEMBER(name, dtype, kind) \
  struct {                                  \
    uint words[RUN_WORDS(dtype)];           \
    STORED(dtype) lanes[EPILOGUE_RUN];      \
  } name;
typedef struct {
  EPILOGUE_INPUTS(INPUT_RUN_MEMBER)
  uint unused;  // A struct needs a member.
} InputRuns;

#define OUTPUT_RUN_MEMBER(name, dtype) RUN_OF(dtype) name;
typedef struct {
  EPILOGUE_OUTPUTS(OUTPUT_RUN_MEMBER)
} OutputRuns;

INLINE index_t address_in(const Epilogue* epilogue, const EpilogueLayout* layout, int kind,
                          index_t row, index_t column) {
  index_t address = layout->offset;
#pragma unroll
  for (int axis = 0; axis < EPILOGUE_ROW_RANK - 1; axis++) {
    address += row % epilogue->shape.row_sizes[axis] * layout->row_strides[axis];
    row /= epilogue->shape.row_sizes[axis];
  }
  address += row * layout->row_strides[EPILOGUE_ROW_RANK - 1];
  return kind == FIXED ? address : address + column * (kind == DENSE ? 1 : layout->column_stride);
}

#define INPUT_AT(name, kind, row, column) \
  (epilogue->name + address_in(epilogue, &epilogue->name##_layout, kind, row, column))

#define INPUT_LANE(name, dtype, kind) , inputs->name.lanes[lane]
#define SCALAR_ARGUMENT(name, dtype) , epilogue->name
#define OUTPUT_LANE(name, dtype) , &outputs->name.lanes[lane]
INLINE void apply_to_lane(const Epilogue* epilogue, int lane, out_t product,
                          const InputRuns* inputs, OutputRuns* outputs) {
  expression(product EPILOGUE_INPUTS(INPUT_LANE) EXPRESSION_SCALARS(SCALAR_ARGUMENT)
                 EPILOGUE_OUTPUTS(OUTPUT_LANE));
}

// Finishes `count` elements along a row, or `down` a column. Gathering them first leaves a loop
// over private arrays, which becomes SIMD on a CPU whatever the operands' strides are.
INLINE void finish_span(const Epilogue* epilogue, index_t row, index_t column, bool down, int count,
                        const out_t* products) {
  InputRuns inputs;
  OutputRuns outputs;
#define GATHER_SPAN(name, dtype, kind)                                                           \
  for (int i = 0; i < count; i++) {                                                              \
    inputs.name.lanes[i] = *INPUT_AT(name, kind, row + (down ? i : 0), column + (down ? 0 : i)); \
  }
  EPILOGUE_INPUTS(GATHER_SPAN)
  for (int i = 0; i < count; i++) {
    apply_to_lane(epilogue, i, products[i], &inputs, &outputs);
  }
  const index_t first = row * epilogue->shape.columns + column;
#define SCATTER_SPAN(name, dtype)                                                             \
  for (int i = 0; i < count; i++) {                                                           \
    epilogue->name[first + i * (down ? epilogue->shape.columns : 1)] = outputs.name.lanes[i]; \
  }
  EPILOGUE_OUTPUTS(SCATTER_SPAN)
}

// The same from element number `at` of the output on.
INLINE void finish_span_at(const Epilogue* epilogue, index_t at, bool down, int count,
                           const out_t* products) {
  const index_t columns = epilogue->shape.columns;
  finish_span(epilogue, at / columns, at % columns, down, count, products);
}

// `bytes` is a power of two from 2 up, known at compile time.
INLINE void load_words(uint* words, global const void* from, int bytes) {
  if (bytes <= 4) words[0] = bytes == 2 ? *(global const ushort*)from : *(global const uint*)from;
  if (bytes == 8) {
    const uint2 loaded = *(global const uint2*)from;
    words[0] = loaded.x;
    words[1] = loaded.y;
  }
#pragma unroll
  for (int i = 0; i < EPILOGUE_RUN / 2; i++) {
    if (i >= bytes / 16) continue;
    const uint4 loaded = ((global const uint4*)from)[i];
    words[4 * i] = loaded.x;
    words[4 * i + 1] = loaded.y;
    words[4 * i + 2] = loaded.z;
    words[4 * i + 3] = loaded.w;
  }
}

INLINE void store_words(const uint* words, global void* to, int bytes) {
  if (bytes == 2) *(global ushort*)to = words[0];
  if (bytes == 4) *(global uint*)to = words[0];
  if (bytes == 8) *(global uint2*)to = (uint2)(words[0], words[1]);
#pragma unroll
  for (int i = 0; i < EPILOGUE_RUN / 2; i++) {
    if (i >= bytes / 16) continue;
    ((global uint4*)to)[i] =
        (uint4)(words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]);
  }
}

// A GPU finishes whole runs along a row, in two steps, so that a kernel can start the loads early.
// A run's elements are `spacing` columns apart, which must be 1 if EPILOGUE_ALIGNED.
//
// The loads have no condition: past the output's edges they read the last row or columns again.
INLINE InputRuns load_run(const Epilogue* epilogue, index_t row, index_t column, int spacing) {
  const index_t columns = epilogue->shape.columns;
  row = min(row, epilogue->shape.rows - 1);
  InputRuns inputs;
#define LOAD_RUN(name, dtype, kind)                                                               \
  if (LOADS_WORDS(kind)) {                                                                        \
    load_words(inputs.name.words, INPUT_AT(name, kind, row, min(column, columns - EPILOGUE_RUN)), \
               sizeof(inputs.name.lanes));                                                        \
  } else {                                                                                        \
    _Pragma("unroll") for (int i = 0; i < EPILOGUE_RUN; i++) {                                    \
      inputs.name.lanes[i] = *INPUT_AT(name, kind, row, min(column + i * spacing, columns - 1));  \
    }                                                                                             \
  }
  EPILOGUE_INPUTS(LOAD_RUN)
  return inputs;
}

// The run's first element must be within the output.
INLINE void finish_run(const Epilogue* epilogue, index_t row, index_t column, int spacing,
                       const out_t* products, InputRuns inputs) {
#define UNPACK_RUN(name, dtype, kind)                                                             \
  if (LOADS_WORDS(kind)) {                                                                        \
    RUN_OF(dtype) run;                                                                            \
    _Pragma("unroll") for (int i = 0; i < RUN_WORDS(dtype); i++) run.words[i] =                   \
        inputs.name.words[i];                                                                     \
    _Pragma("unroll") for (int i = 0; i < EPILOGUE_RUN; i++) inputs.name.lanes[i] = run.lanes[i]; \
  }
  EPILOGUE_INPUTS(UNPACK_RUN)
  OutputRuns outputs;
#pragma unroll
  for (int i = 0; i < EPILOGUE_RUN; i++) {
    apply_to_lane(epilogue, i, products[i], &inputs, &outputs);
  }
  const index_t first = row * epilogue->shape.columns + column;
#define STORE_RUN(name, dtype)                                                           \
  if (EPILOGUE_ALIGNED) {                                                                \
    store_words(outputs.name.words, epilogue->name + first, sizeof(outputs.name.lanes)); \
  } else {                                                                               \
    _Pragma("unroll") for (int i = 0; i < EPILOGUE_RUN; i++) {                           \
      if (column + i * spacing >= epilogue->shape.columns) continue;                     \
      epilogue->name[first + i * spacing] = outputs.name.lanes[i];                       \
    }                                                                                    \
  }
  EPILOGUE_OUTPUTS(STORE_RUN)
}
#endif

// Stores one element of the product in `c`, which has `columns`, or else finishes it.
INLINE void write_element(const Epilogue* epilogue, global out_t* c, index_t columns, index_t row,
                          index_t column, acc_t sum) {
  const out_t product = to_output(sum);
#if EPILOGUE
  finish_span(epilogue, row, column, false, 1, &product);
#else
  c[row * columns + column] = product;
#endif
}
