// From a position in a shape to an address. See core/axes_args.h for the host's side.
//
// The rank is an argument, so that one program serves every view.
#include "kernels/tensor/dtype.cl"

#define MAX_RANK 8
#define INDEX_MAX ((index_t)(ULONG_MAX >> (65 - INDEX_BITS)))

// A GPU would copy a kernel argument's array to private memory to index it at run time. On a CPU,
// unrolling only adds a third to the compile.
#if ON_CPU
#define UNROLL_AXES _Pragma("unroll 1")
#else
#define UNROLL_AXES _Pragma("unroll")
#endif

// Axes count from the innermost. The rank is at least 1.
typedef struct {
  index_t rank;
  index_t sizes[MAX_RANK];
} Shape;

// Element i is at offset + dot(i, strides).
typedef struct {
  index_t offset;
  index_t strides[MAX_RANK];
} Mapping;

// The address of element number `position`.
INLINE index_t locate(const Shape* shape, const Mapping* mapping, index_t position) {
  index_t address = mapping->offset;
  UNROLL_AXES
  for (int axis = 0; axis < MAX_RANK - 1; axis++) {
    if (axis + 1 == shape->rank) return address + position * mapping->strides[axis];
    const index_t rest = position / shape->sizes[axis];
    address += (position - rest * shape->sizes[axis]) * mapping->strides[axis];
    position = rest;
  }
  return address + position * mapping->strides[MAX_RANK - 1];
}
