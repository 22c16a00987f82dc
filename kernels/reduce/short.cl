// Many short folds on a CPU, each of LENGTH contiguous elements, with no gaps between folds.
//
// With the length a constant, the compiler turns the loop over folds into SIMD.
#include "kernels/reduce/stages.cl"
#include "kernels/tensor/serial_kernel.cl"

SERIAL_KERNEL(reduce_short,
              (global const in_t* data, const Folds folds, SINK_PARAMETERS,
               index_t folds_per_group),
              (data, folds, SINK, folds_per_group)) {
  const index_t begin = (index_t)GROUP_NUMBER * folds_per_group;
  const index_t end = min(begin + folds_per_group, folds.count);
  global const in_t* first = data + folds.starts.offset;
  for (index_t fold = begin; fold < end; fold++) {
    global const in_t* elements = first + (size_t)fold * LENGTH;
    Partial total = lift(elements[0], 0);
#pragma unroll
    for (int i = 1; i < LENGTH; i++) {
      total = append(total, lift(elements[i], i));
    }
    write_result(values, indices, fold, total, LENGTH);
  }
}
