// c[first + i] = the sum over s of partials[s][i], or the epilogue of that sum.
//
// A work-item takes a quad of neighbouring elements. With few elements and many partial results
// that would leave the device idle, so `slices` work-items (a power of two) share each quad:
// slice j adds the partial results j, j + slices, ..., and slice 0 then adds the slices in order.
#include "kernels/matmul/early_start.cl"
#include "kernels/matmul/quads.cl"
#include "kernels/tensor/serial_kernel.cl"

// Elements past `count` repeat the last one.
INLINE acc4_t load_ragged_quad(global const acc_t* from, index_t count) {
  const int last = min(count, (index_t)4) - 1;
  return (acc4_t)(from[0], from[min(1, last)], from[min(2, last)], from[last]);
}

// Writes the first `count` of a quad, from element number `at` of the output on. With an epilogue,
// a quad that may span two rows is finished one element at a time.
INLINE void write_quad(const Epilogue* epilogue, global out_t* c, index_t at, acc4_t sum,
                       index_t count, bool aligned) {
#if !EPILOGUE
  store_output_quad(c + at, sum, count, aligned);
#elif EPILOGUE_RUN == 4
  const index_t row = at / epilogue->shape.columns;
  const index_t column = at % epilogue->shape.columns;
  finish_quad(epilogue, row, column, sum, load_run(epilogue, row, column, 1));
#else
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const out_t product = to_output(quad_element(sum, i));
    if (i < count) finish_span_at(epilogue, at + i, false, 1, &product);
  }
#endif
}

#if EPILOGUE_RUN > 4
// For an epilogue on a CPU: a work-item takes a range of elements in spans, which become SIMD.
SERIAL_KERNEL(matmul_finish_partials,
              (global const acc_t* restrict partials, index_t first, index_t elements,
               index_t splits, index_t elements_per_item EPILOGUE_PARAMETERS),
              (partials, first, elements, splits, elements_per_item EPILOGUE_ARGUMENTS)) {
  const Epilogue epilogue = OPEN_EPILOGUE;
  const index_t columns = epilogue.shape.columns;
  const index_t begin = (index_t)GROUP_NUMBER * elements_per_item;
  const index_t end = min(begin + elements_per_item, elements);
  for (index_t at = begin; at < end;) {
    const int count = min(min(end - at, columns - (first + at) % columns), (index_t)EPILOGUE_RUN);
    acc_t sums[EPILOGUE_RUN] = {0};
    for (index_t s = 0; s < splits; s++) {
      for (int i = 0; i < count; i++) {
        sums[i] += partials[s * elements + at + i];
      }
    }
    out_t products[EPILOGUE_RUN];
    for (int i = 0; i < count; i++) {
      products[i] = to_output(sums[i]);
    }
    finish_span_at(&epilogue, first + at, false, count, products);
    at += count;
  }
}
#else
GROUP_SIZE_IS(GROUP_SIZE)
kernel void matmul_sum_partials(global const acc_t* restrict partials, global out_t* restrict c,
                                index_t first, index_t elements, index_t splits,
                                index_t slices EPILOGUE_PARAMETERS) {
  const Epilogue epilogue = OPEN_EPILOGUE;
  local acc4_t slice_sums[GROUP_SIZE];
  const int item = get_local_id(0);
  const int quads = GROUP_SIZE / (int)slices;
  const int slice = item / quads;
  const index_t at = 4 * ((index_t)get_group_id(0) * quads + item % quads);
  const bool aligned = (first | elements) % 4 == 0;

  await_earlier_kernels();
  acc4_t sum = 0;
  if (at < elements && aligned) {
    for (index_t s = slice; s < splits; s += slices) {
      sum += *(global const acc4_t*)(partials + s * elements + at);
    }
  } else if (at < elements) {
    for (index_t s = slice; s < splits; s += slices) {
      sum += load_ragged_quad(partials + s * elements + at, elements - at);
    }
  }
  slice_sums[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);

  if (slice == 0 && at < elements) {
    for (int other = item + quads; other < GROUP_SIZE; other += quads) {
      sum += slice_sums[other];
    }
    write_quad(&epilogue, c, first + at, sum, elements - at, aligned);
  }
}
#endif
