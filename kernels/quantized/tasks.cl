// How the GPU routines cut a product up. A *task* is a group's share: some rows of the activations,
// some rows of the weights, which are columns of the output, and a range of k.
#include "kernels/matmul/early_start.cl"
#include "kernels/matmul/quads.cl"
#include "kernels/quantized/activations.cl"

typedef struct {
  index_t rows;  // Of the output.
  index_t columns;
  index_t row_blocks;
  index_t column_blocks;
  index_t steps;  // In all of k.
  index_t steps_per_task;
} TaskGrid;

typedef struct {
  index_t row;
  index_t column;
  index_t split;  // Which of the partial results it writes.
  index_t first_step;
  index_t steps;
} Task;

// Neighbouring groups take the same weights, which they then find in the cache.
INLINE Task own_task(const TaskGrid* grid, int task_rows, int task_columns) {
  const index_t number = get_group_id(0);
  Task task;
  task.row = number % grid->row_blocks * task_rows;
  task.column = number / grid->row_blocks % grid->column_blocks * task_columns;
  task.split = number / grid->row_blocks / grid->column_blocks;
  task.first_step = task.split * grid->steps_per_task;
  task.steps = min(grid->steps_per_task, grid->steps - task.first_step);
  return task;
}

// Writes or finishes the sums of four columns, as far as they are within the output.
INLINE void write_quad(const Epilogue* epilogue, const TaskGrid* grid, const Task* task,
                       global out_t* c, index_t row, index_t column, acc4_t sums) {
  if (row >= grid->rows || column >= grid->columns) return;
#if EPILOGUE
  finish_quad(epilogue, row, column, sums, load_run(epilogue, row, column, 1));
#else
  store_output_quad(c + ((task->split * grid->rows + row) * grid->columns + column), sums,
                    grid->columns - column, grid->columns % 4 == 0);
#endif
}
