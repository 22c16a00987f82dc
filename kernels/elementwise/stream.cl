// Applies a function to up to three broadcast operands, on a CPU.
//
// A work-item takes a long stretch of one row, in plain loops that the compiler turns into SIMD.
#include "kernels/elementwise/functions.cl"

#define CHUNK 128

// The output may be an operand too, which would rule out SIMD in a loop that reads and writes.
INLINE void map_chunk(Row row, index_t first, int count) {
  out_t results[CHUNK];
  for (int i = 0; i < count; i++) {
    results[i] = map_column(row, first + i);
  }
  for (int i = 0; i < count; i++) {
    row.out[(first + i) * row.out_stride] = results[i];
  }
}

GROUP_SIZE_IS(1)
kernel void elementwise_stream(MAP_PARAMETERS, index_t part_length, index_t items_per_group) {
  const index_t first_item = (index_t)get_group_id(0) * items_per_group;
  for (index_t item = first_item; item < min(first_item + items_per_group, items); item++) {
    const index_t number = item / parts;
    const index_t begin = (item - number * parts) * part_length;
    const index_t end = min(begin + part_length, columns);
    Row row;
    OPEN_ROW(row, number);
    for (index_t column = begin; column < end; column += CHUNK) {
      map_chunk(row, column, min(end - column, (index_t)CHUNK));
    }
  }
}
