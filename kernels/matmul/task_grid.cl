// A product cut into equal boxes, one for each group. See task_grid.h for the host's side.
//
// One operand gives the rows and the other the columns. Either may be the left one, so C may be
// written transposed. The host defines SECOND_STAGE: whether the kernel writes partial results
// (split_k.h) rather than the output. With an epilogue it also defines WRITES_TRANSPOSED.
#include "kernels/matmul/epilogue.cl"

typedef struct {
  index_t rows;  // The most that one task takes, as are the next two.
  index_t columns;
  index_t depth;
  index_t row_blocks;
  index_t column_blocks;
  index_t batch;
  index_t row_stride;  // These two are strides of C.
  index_t column_stride;
} TaskGrid;

typedef struct {
  global const in_t* row_data;  // These two point to the first elements that it reads.
  global const in_t* column_data;
  index_t output;  // The first element that it writes.
  index_t rows;
  int columns;
  index_t depth;
} Task;

// Groups that read the same columns are neighbours, and so share them in cache. A grid has fewer
// than 2^31 groups, which keeps the divisions short.
INLINE Task find_task(const TaskGrid* grid, uint group, global const in_t* row_data,
                      const Operand* rows, global const in_t* column_data, const Operand* columns) {
  const uint strip = group / (uint)grid->row_blocks;
  const uint matrix = strip / (uint)grid->column_blocks;  // Of [parts][batch].
  const uint part = BATCH_RANK == 0 ? matrix : matrix / (uint)grid->batch;
  const index_t row = (index_t)(group % (uint)grid->row_blocks) * grid->rows;
  const index_t column = (index_t)(strip % (uint)grid->column_blocks) * grid->columns;
  const index_t batch = matrix - part * grid->batch;
  const index_t depth = (index_t)part * grid->depth;

  Task task;
  task.row_data = row_data + element_index(rows, batch, row, depth);
  task.column_data = column_data + element_index(columns, batch, column, depth);
  task.output = (index_t)matrix * rows->outer * columns->outer + row * grid->row_stride +
                column * grid->column_stride;
  task.rows = min(rows->outer - row, grid->rows);
  task.columns = min(columns->outer - column, grid->columns);
  task.depth = min(columns->depth - depth, grid->depth);
  return task;
}

#if SECOND_STAGE
typedef acc_t result_t;
INLINE result_t to_result(acc_t sum) { return sum; }
#else
typedef out_t result_t;
INLINE result_t to_result(acc_t sum) { return to_output(sum); }
#endif

INLINE index_t output_index(const TaskGrid* grid, const Task* task, index_t row, int column) {
  return task->output + row * grid->row_stride + column * grid->column_stride;
}

INLINE void store_result(const TaskGrid* grid, const Task* task, int row, int column, acc_t sum,
                         global result_t* results, const Epilogue* epilogue) {
#if EPILOGUE
  const out_t product = to_output(sum);
  finish_span_at(epilogue, output_index(grid, task, row, column), false, 1, &product);
#else
  results[output_index(grid, task, row, column)] = to_result(sum);
#endif
}

#if EPILOGUE
// Finishes the sums of one row of a task, which lie `stride` apart in private or global memory.
#define FINISH_TASK_ROW(epilogue, grid, task, row, sums, stride)                            \
  for (int first = 0; first < (task)->columns; first += EPILOGUE_RUN) {                     \
    const int span = min((task)->columns - first, EPILOGUE_RUN);                            \
    out_t products[EPILOGUE_RUN];                                                           \
    for (int i = 0; i < span; i++) {                                                        \
      products[i] = to_output((sums)[(first + i) * (stride)]);                              \
    }                                                                                       \
    finish_span_at(epilogue, output_index(grid, task, row, first), WRITES_TRANSPOSED, span, \
                   products);                                                               \
  }
#endif
