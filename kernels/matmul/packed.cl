// The CPU matmul, written as a CPU BLAS is: packed operands, a tile of sums in SIMD registers, and
// groups of one work-item that share nothing.
//
// The operand whose elements are broadcast gives the rows, and the one that is loaded as vectors
// the columns. A group takes a range of rows, of columns and of k:
//
//   for each block_depth along k
//     pack the columns into panels, PANEL_COLUMNS wide             they stay in the L2 cache
//     for each strip of TILE_ROWS rows
//       pack it                                                    it stays in the L1 cache
//       for each panel
//         multiply the two in registers, and add that to C         prefetching the next strip
//
// Packing into private memory keeps the copies in the cache of the core that uses them, and needs
// no second launch. It widens 16-bit elements, and pads with zeros or with the last row, so the
// inner loop knows nothing of dtypes, strides or edges. The arrays are sized for the largest
// blocks, MOST_DEPTH deep and of MOST_PANEL_BYTES, so that one program serves them all.
//
// Packing does not pay for a few rows. With STREAMED_ROWS, which matmul_general defines, a launch
// may instead stream each block past that many rows at a time.
#include "kernels/matmul/panels.cl"
#include "kernels/matmul/task_grid.cl"
#include "kernels/tensor/serial_kernel.cl"

#ifdef STREAMED_ROWS
#include "kernels/matmul/lines.cl"

// `scratch` has room for the sums and the chunk.
INLINE void stream_rows(const Block* rows, const Block* columns, acc_t* scratch,
                        const Target* target) {
  clear_sums(rows->outer, columns->outer, scratch);
  stream_block(rows, columns, scratch + STREAMED_ROWS * SUMS_PITCH, scratch);
  PLAIN_LOOP
  for (int row = 0; row < rows->outer; row++) {
    global acc_t* to = target->start + row * target->row_stride;
    const acc_t* sums = scratch + row * SUMS_PITCH;
    int column = 0;
    PLAIN_LOOP
    for (; column + LANES <= columns->outer; column += LANES) {
      global unaligned_lanes_t* lanes = (global unaligned_lanes_t*)(to + column);
      const lanes_t sum = *(const lanes_t*)(sums + column);
      *lanes = target->first ? sum : *lanes + sum;
    }
    PLAIN_LOOP
    for (; column < columns->outer; column++) {
      to[column] = target->first ? sums[column] : to[column] + sums[column];
    }
  }
}
#else
#define STREAMED_ROWS 0
#define stream_rows(...)
#endif

// `sums` is the output if that has the accumulation dtype and k is not split, and else holds
// partial results (split_k.h). An epilogue overwrites the sums of each strip after its last block,
// while they are still in cache.
SERIAL_KERNEL(matmul_packed,
              (global const in_t* rows_data, const Operand rows, global const in_t* columns_data,
               const Operand columns, global acc_t* sums, const TaskGrid grid, index_t block_depth,
               index_t streams EPILOGUE_PARAMETERS),
              (rows_data, rows, columns_data, columns, sums, grid, block_depth,
               streams EPILOGUE_ARGUMENTS)) {
#if EPILOGUE
  const Epilogue epilogue = OPEN_EPILOGUE;
  sums = (global acc_t*)epilogue.output0;  // The same buffer, but that pointer is `restrict`.
#endif
  lanes_t panels[MOST_PANEL_BYTES / sizeof(lanes_t)] __attribute__((aligned(LINE_BYTES)));
  lanes_t strips[STRIPS * STRIP_SIZE / LANES] __attribute__((aligned(LINE_BYTES)));

  const Task task = find_task(&grid, GROUP_NUMBER, rows_data, &rows, columns_data, &columns);
  Target target = {
      .row_stride = grid.row_stride, .column_stride = grid.column_stride, .columns = task.columns};
  const bool packs = STREAMED_ROWS == 0 || !streams;
  const int most_rows = packs ? STRIPS * TILE_ROWS : STREAMED_ROWS;
  index_t depth_at = 0;
  do {  // Once even if k is 0, to write the zeros.
    const int depth = min(task.depth - depth_at, block_depth);
    const Block column_block =
        block_of(task.column_data, &columns, 0, task.columns, depth_at, depth);
    if (packs) pack_panels(&column_block, (acc_t*)panels);
    target.first = depth_at == 0;
    for (index_t row = 0; row < task.rows; row += most_rows) {
      const int count = min(task.rows - row, (index_t)most_rows);
      const Block row_block = block_of(task.row_data, &rows, row, count, depth_at, depth);
      target.start = sums + (task.output + row * grid.row_stride);
      if (packs) {
        multiply_rows(&row_block, panels, strips, target);
      } else {
        stream_rows(&row_block, &column_block, (acc_t*)panels, &target);
      }
#if EPILOGUE
      for (int r = 0; r < count && depth_at + depth == task.depth; r++) {
        FINISH_TASK_ROW(&epilogue, &grid, &task, row + r, target.start + r * grid.row_stride,
                        WRITES_TRANSPOSED ? grid.column_stride : 1)
      }
#endif
    }
    depth_at += block_depth;
  } while (depth_at < task.depth);
}
