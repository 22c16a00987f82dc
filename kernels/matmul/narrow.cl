// How the kernels for a narrow product share out their work. See narrow.h for the host's side.
//
// One operand, the narrow one, has few rows; the wide one has many columns, and reading it is what
// takes the time. Either may be the left one, so C may be written transposed.
#include "kernels/matmul/operands.cl"

typedef struct {
  index_t task_columns;
  index_t task_depth;
  index_t row_stride;  // In C, like the next.
  index_t column_stride;
  index_t batch;
} NarrowGrid;

// What one group computes: ROWS rows at most, over a range of columns and a range of k.
typedef struct {
  global const in_t* narrow;  // The first element that it reads, like the next.
  global const in_t* wide;
  index_t output;  // The first element that it writes.
  int rows;
  int columns;
  index_t depth;
} NarrowTask;

// Groups that read the same part of the wide operand are neighbours, and so share it in cache.
INLINE NarrowTask find_narrow_task(const NarrowGrid* grid, global const in_t* narrow_data,
                                   const Operand* narrow, global const in_t* wide_data,
                                   const Operand* wide) {
  const index_t row_blocks = (narrow->outer + ROWS - 1) / ROWS;
  const index_t column_blocks = (wide->outer + grid->task_columns - 1) / grid->task_columns;
  const index_t group = get_group_id(0);
  const index_t row = group % row_blocks * ROWS;
  const index_t column = group / row_blocks % column_blocks * grid->task_columns;
  const index_t matrix = group / row_blocks / column_blocks;  // Of [parts][batch].
  const index_t batch = matrix % grid->batch;
  const index_t depth = matrix / grid->batch * grid->task_depth;

  NarrowTask task;
  task.narrow = narrow_data + (matrix_start(narrow, batch) + row * narrow->outer_stride +
                               depth * narrow->depth_stride);
  task.wide = wide_data + (matrix_start(wide, batch) + column * wide->outer_stride +
                           depth * wide->depth_stride);
  task.output =
      matrix * narrow->outer * wide->outer + row * grid->row_stride + column * grid->column_stride;
  task.rows = min(narrow->outer - row, (index_t)ROWS);
  task.columns = min(wide->outer - column, grid->task_columns);
  task.depth = min(wide->depth - depth, grid->task_depth);
  return task;
}

// A kernel that splits k writes partial results (split_k.h), and any other the output.
#if SPLIT_K
typedef acc_t result_t;
INLINE result_t to_result(acc_t sum) { return sum; }
#else
typedef out_t result_t;
INLINE result_t to_result(acc_t sum) { return to_output(sum); }
#endif

INLINE void store_result(const NarrowGrid* grid, const NarrowTask* task, int row, int column,
                         acc_t sum, global result_t* results) {
  results[task->output + row * grid->row_stride + column * grid->column_stride] = to_result(sum);
}
