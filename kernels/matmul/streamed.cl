// The CPU matmul for m or n up to about 16. A group is one work-item, which takes ROWS rows of the
// narrow operand and streams the wide one past them.
#include "kernels/matmul/lines.cl"
#include "kernels/matmul/task_grid.cl"
#include "kernels/tensor/serial_kernel.cl"

SERIAL_KERNEL(matmul_streamed,
              (global const in_t* narrow_data, const Operand narrow, global const in_t* wide_data,
               const Operand wide, global result_t* results,
               const TaskGrid grid EPILOGUE_PARAMETERS),
              (narrow_data, narrow, wide_data, wide, results, grid EPILOGUE_ARGUMENTS)) {
  const Epilogue epilogue = OPEN_EPILOGUE;
  acc_t chunk[ROWS * NARROW_PITCH] __attribute__((aligned(sizeof(lanes_t))));
  acc_t sums[ROWS * SUMS_PITCH] __attribute__((aligned(sizeof(lanes_t))));
  const Task task = find_task(&grid, GROUP_NUMBER, narrow_data, &narrow, wide_data, &wide);

  clear_sums(task.rows, task.columns, sums);
  for (index_t first = 0; first < task.depth; first += CHUNK_DEPTH) {
    const int depth = min(task.depth - first, (index_t)CHUNK_DEPTH);
    const Block row_block = block_of(task.row_data, &narrow, 0, task.rows, first, depth);
    const Block column_block = block_of(task.column_data, &wide, 0, task.columns, first, depth);
    stream_block(&row_block, &column_block, chunk, sums);
  }
  for (int row = 0; row < task.rows; row++) {
#if EPILOGUE
    FINISH_TASK_ROW(&epilogue, &grid, &task, row, sums + row * SUMS_PITCH, 1)
#else
    for (int column = 0; column < task.columns; column++) {
      store_result(&grid, &task, row, column, sums[row * SUMS_PITCH + column], results, &epilogue);
    }
#endif
  }
}
