// Applies a function to up to three broadcast operands, on a GPU.
//
// A work-item takes PACKETS packets of one row, `parts` packets apart, so that neighbours read
// neighbouring packets. It loads them all before it stores any, to keep memory busy. WIDTH is 1
// unless the output and all that varies are dense and aligned.
#include "kernels/elementwise/functions.cl"

typedef struct {
  InPacket lhs;
  InPacket rhs;
  PACKET(uchar, WIDTH, WIDTH) mask;
} Packets;

INLINE Packets load_packets(Row row, index_t column) {
  Packets loaded;
  if (LHS_KIND > FIXED) LOAD_PACKET(IN_BYTES, loaded.lhs, row.lhs.first + column * row.lhs.stride);
  if (RHS_KIND > FIXED) LOAD_PACKET(IN_BYTES, loaded.rhs, row.rhs.first + column * row.rhs.stride);
  if (MASK_KIND > FIXED) LOAD_PACKET(WIDTH, loaded.mask, row.mask.first + column * row.mask.stride);
  return loaded;
}

INLINE void map_packets(Row row, index_t column, Packets loaded) {
  OutPacket result;
#pragma unroll
  for (int lane = 0; lane < WIDTH; lane++) {
    result.lanes[lane] =
        MAP_ELEMENTS(row, loaded.lhs.lanes[lane], loaded.rhs.lanes[lane], loaded.mask.lanes[lane]);
  }
  STORE_PACKET(OUT_BYTES, result, row.out + column * row.out_stride);
}

kernel void elementwise_map(MAP_PARAMETERS) {
  const index_t packed_columns = columns & -WIDTH;
  for (index_t item = get_global_id(0); item < items; item += get_global_size(0)) {
    const index_t number = item / parts;
    const index_t part = item - number * parts;
    Row row;
    OPEN_ROW(row, number);

    Packets loaded[PACKETS];
#pragma unroll
    for (int i = 0; i < PACKETS; i++) {
      const index_t column = (part + i * parts) * WIDTH;
      if (column < packed_columns) loaded[i] = load_packets(row, column);
    }
#pragma unroll
    for (int i = 0; i < PACKETS; i++) {
      const index_t column = (part + i * parts) * WIDTH;
      if (column < packed_columns) map_packets(row, column, loaded[i]);
    }
#pragma unroll 1
    for (index_t column = packed_columns + part; column < columns; column += parts) {
      row.out[column * row.out_stride] = map_column(row, column);
    }
  }
}
