// How attention is cut into tasks, one for each group. See tasks.h for the host's side.
//
// The *rows* of a kv head are all the queries that use it: row r is query r / group of head
// r % group. So a task reads each key and value once for all heads that share it, and a decoding
// step fills a tile with heads. A task takes one tile of rows and one of `splits` ranges of keys.
//
// With SPLIT_KEYS, a task writes a *partial result* for each row, which merge.cl combines: the
// weighted sum of values, the greatest score, and the total of the weights relative to that score.
#include "kernels/attention/geometry.cl"

#define PARTIAL_MAXIMUM ROUND_UP(VALUE_SIZE, 4)
#define PARTIAL_TOTAL (PARTIAL_MAXIMUM + 1)
#define PARTIAL_FLOATS (PARTIAL_MAXIMUM + 4)

#if SPLIT_KEYS
typedef float result_t;
#else
typedef element_t result_t;
#endif

typedef struct {
  index_t row_tiles;
  index_t splits;
} TaskGrid;

typedef struct {
  Starts at;
  index_t first_row;
  index_t rows;   // How many rows of the tile exist.
  index_t count;  // The kv head's valid keys.
  index_t first_key;
  index_t end_key;
  index_t first_partial;
} Task;

// The ranges of keys are cut on the device, so that they share out only the keys that are valid.
// Each but the last is a multiple of `step_keys`.
INLINE Task task_of_group(index_t number, const Geometry* geometry, const TaskGrid* grid,
                          global const count_t* counts, int tile_rows, int step_keys) {
  const index_t splits = SPLIT_KEYS ? grid->splits : 1;
  const index_t all_rows = geometry->queries * geometry->group;
  const index_t range = number / grid->row_tiles;
  const index_t kv_head = range / splits;
  const index_t split = range % splits;

  Task task = {.at = locate_kv_head(geometry, kv_head)};
  // Under a causal mask the last rows take longest, so they start first.
  task.first_row = (grid->row_tiles - 1 - number % grid->row_tiles) * tile_rows;
  task.rows = min(all_rows - task.first_row, (index_t)tile_rows);
  task.count = key_count(geometry, counts, task.at.counts);
  const index_t last_query = (task.first_row + task.rows - 1) / geometry->group;
  const index_t end = visible_end(geometry, task.count, last_query);
  const index_t share = ROUND_UP((end + splits - 1) / splits, step_keys);
  task.first_key = min(split * share, end);
  task.end_key = min(task.first_key + share, end);
  task.first_partial = (kv_head * all_rows + task.first_row) * splits + split;
  return task;
}

// Where one row of a task lies in q, in the mask and in the results.
typedef struct {
  index_t q;
  index_t mask;
  index_t result;
  index_t visible_end;
} Row;

// Rows of the tile that do not exist repeat the last one that does.
INLINE Row locate_row(const Geometry* geometry, const TaskGrid* grid, const Task* task,
                      index_t row_in_tile) {
  const index_t row = min(row_in_tile, task->rows - 1);
  const index_t query = (task->first_row + row) / geometry->group;
  const index_t head = task->first_row + row - query * geometry->group;
  const Row located = {
      .q = task->at.q + head * geometry->q.head + query * geometry->q.row,
      .mask = task->at.mask + head * geometry->mask.head + query * geometry->mask.row,
      .result = SPLIT_KEYS ? (task->first_partial + row * grid->splits) * PARTIAL_FLOATS
                           : task->at.out + head * geometry->out.head + query * geometry->out.row,
      .visible_end = min(visible_end(geometry, task->count, query), task->end_key)};
  return located;
}

// Writes one column of a row's result. `factor` is the row's normalizer.
INLINE void store_column(global result_t* row, int column, float sum, float factor) {
#if SPLIT_KEYS
  row[column] = sum;
#else
  row[column] = NARROW(IN, sum * factor);
#endif
}

// Completes a partial result.
INLINE void store_statistics(global result_t* row, float maximum, float total) {
#if SPLIT_KEYS
  row[PARTIAL_MAXIMUM] = maximum;
  row[PARTIAL_TOTAL] = total;
#endif
}
