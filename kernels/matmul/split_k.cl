// c[first + i] = the sum over s of partials[s][i].
//
// A work-item takes a quad of neighbouring elements. With few elements and many partial results
// that would leave the device idle, so `slices` work-items (a power of two) share each quad:
// slice j adds the partial results j, j + slices, ..., and slice 0 then adds the slices in order.
#include "kernels/matmul/quads.cl"

// Elements past `count` repeat the last one.
INLINE acc4_t load_ragged_quad(global const acc_t* from, index_t count) {
  const int last = min(count, (index_t)4) - 1;
  return (acc4_t)(from[0], from[min(1, last)], from[min(2, last)], from[last]);
}

GROUP_SIZE_IS(GROUP_SIZE)
kernel void matmul_sum_partials(global const acc_t* restrict partials, global out_t* restrict c,
                                index_t first, index_t elements, index_t splits, index_t slices) {
  local acc4_t slice_sums[GROUP_SIZE];
  const int item = get_local_id(0);
  const int quads = GROUP_SIZE / (int)slices;
  const int slice = item / quads;
  const index_t at = 4 * ((index_t)get_group_id(0) * quads + item % quads);
  const bool aligned = (first | elements) % 4 == 0;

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
    store_output_quad(c + first + at, sum, elements - at, aligned);
  }
}
