// A copy whose input is contiguous along another axis than its output.
//
// Call the output's contiguous axis x, and the input's y. A work-item reads a block of WIDTH
// packets along y, turns it over in registers, and writes WIDTH packets along x. A group covers a
// tile of blocks. Its work-items run through strips of `strip` blocks along x first, so 32
// neighbours read and write whole sectors on both sides with no local memory:
//
//        x ->
//   y    0  1  2  3  4  5  6  7 | 128 129 ...
//   |    8  9 10 11 12 13 14 15 |
//   v   16 17 ...               |
#include "kernels/elementwise/elements.cl"

kernel void elementwise_transpose(global const in_t* in_data, const Mapping in_planes,
                                  const Access in_access, index_t in_x_stride,
                                  global out_t* out_data, const Mapping out_planes,
                                  const Access out_access, index_t out_y_stride, const Shape planes,
                                  index_t size_x, index_t size_y, index_t strip, index_t blocks_y,
                                  index_t tiles_x, index_t tiles_y, index_t tiles) {
  const int item = get_local_id(0);
  const int blocks_x = get_local_size(0) / blocks_y;
  const int block_x = item / (strip * blocks_y) * strip + item % strip;
  const int block_y = item / strip % blocks_y;

  for (index_t tile = get_group_id(0); tile < tiles; tile += get_num_groups(0)) {
    const index_t x = (tile % tiles_x * blocks_x + block_x) * WIDTH;
    const index_t y = (tile / tiles_x % tiles_y * blocks_y + block_y) * WIDTH;
    if (x >= size_x || y >= size_y) continue;
    const index_t plane = tile / tiles_x / tiles_y;
    const int count_x = min(size_x - x, (index_t)WIDTH);
    const int count_y = min(size_y - y, (index_t)WIDTH);
    global const in_t* in = in_data + locate(&planes, &in_planes, plane) + y * in_access.stride;
    global out_t* out = out_data + locate(&planes, &out_planes, plane) + x;

    InPacket block[WIDTH];
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      block[i] = load_packet(in + (x + min(i, count_x - 1)) * in_x_stride, in_access, count_y);
    }
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      OutPacket packet;
#pragma unroll
      for (int i = 0; i < WIDTH; i++) {
        packet.lanes[i] = to_output(to_work(block[i].lanes[j]));
      }
      if (j < count_y) store_packet(out + (y + j) * out_y_stride, out_access, count_x, packet);
    }
  }
}
