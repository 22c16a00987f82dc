// An expression with or without folds, on a CPU, with SIMD along the rows.
//
// A group is one work-item, and a task is a row or a split of one. It is visited in plain loops
// that the compiler turns into SIMD. Later passes find the row in the cache, and read the values
// that are costly to compute again from the group's part of a scratch buffer.
#include "kernels/loop/strip.cl"
#include "kernels/tensor/prefetch.cl"
#include "kernels/tensor/serial_kernel.cl"

#define KEPT_PARAMETER(name, dtype, made_in, used_in) , global VALUE(dtype)* restrict name
#define KEPT_ARGUMENT(name, dtype, made_in, used_in) , name
#define KEPT_POINTER(name, dtype, made_in, used_in) global VALUE(dtype) * name;

typedef struct {
  KEPT_VALUES(KEPT_POINTER)
  index_t kept_origin;  // Position i of the row is kept at kept_origin + i.
  index_t row;
  index_t split;
  index_t begin;  // Positions in the row.
  index_t end;
} Task;

INLINE Totals visit(int pass, const Task* task, Run run, RowValues values, index_t column,
                    index_t index) {
#define LOAD_KEPT(name, dtype, made_in, used_in) \
  if (HAS_PASS(used_in)) element.name = task->name[task->kept_origin + index];
#define STORE_KEPT(name, dtype, made_in, used_in) \
  if (HAS_PASS(made_in)) task->name[task->kept_origin + index] = element.name;
  Element element;
  KEPT_VALUES(LOAD_KEPT)
  const Totals terms = visit_element(pass, run, values, &element, column, index);
  KEPT_VALUES(STORE_KEPT)
  return terms;
}

// The second pass works from the cache, so memory is free to fetch the same columns of the next
// row.
INLINE void prefetch_strip(Run next, index_t column) {
#define PREFETCH_INPUT(name, dtype, lanes, bytes, passes)               \
  for (int i = 0; i < STRIP && (passes & 1); i += LINE_BYTES / bytes) { \
    prefetch_line(next.name + (long)(column + i) * next.name##_stride); \
  }
  READS(PREFETCH_INPUT)
}

// Visits `count` columns of a run from `column` on, of which the first is at `index` in the row.
INLINE Totals fold_block(int pass, const Task* task, Run run, Run next, RowValues values,
                         index_t column, index_t index, int count) {
  Strip strip;
  for (int lane = 0; lane < STRIP; lane++) {
    set_lane(pass, &strip, lane, identities());
  }
  for (int done = 0; done < count; done += STRIP) {
    const int lanes = count - done < STRIP ? count - done : STRIP;
    if (pass == 1) prefetch_strip(next, column + done);
    for (int lane = 0; lane < lanes; lane++) {
      const Totals terms =
          visit(pass, task, run, values, column + done + lane, index + done + lane);
      merge_into_lane(pass, &strip, lane, terms);
    }
  }
#pragma unroll
  for (int width = STRIP / 2; width > 0; width /= 2) {
    for (int lane = 0; lane < width; lane++) {
      merge_into_lane(pass, &strip, lane, get_lane(pass, &strip, lane + width));
    }
  }
  return get_lane(pass, &strip, 0);
}

INLINE RowValues make_pass(int pass, const Geometry* geometry, global Totals* partials,
                           const Task* task, Run buffers, Run first_run, RowValues values) {
  Running running = start_running();
  const Run next = open_run(buffers, geometry, min(task->row + 1, geometry->rows - 1), 0);
  for (index_t index = task->begin; index < task->end && makes_pass(pass, geometry);) {
    Run run = first_run;
    index_t column = index;
    if (FOLD_PASSES > 0 && geometry->runs > 1) {
      run = open_run(buffers, geometry, task->row, index / geometry->columns);
      column = index % geometry->columns;
    }
    index_t count = min(geometry->columns - column, task->end - index);
    if (pass < FOLD_PASSES) {
      count = min(count, (index_t)(STRIP * STRIP_DEPTH));
      running = accumulate(pass, running,
                           fold_block(pass, task, run, next, values, column, index, count));
    } else {
      for (index_t i = 0; i < count; i++) {
        visit(pass, task, run, values, column + i, index + i);
      }
    }
    index += count;
  }
  if (pass == FOLD_PASSES) return values;
  const Totals totals = join_splits(pass, geometry, partials, task->row, task->split, running);
  return derive(pass + 1, first_run, geometry, values, totals);
}

// If values are kept and rows are split, a group has one task, and the same in every stage.
SERIAL_KERNEL(loop_stream,
              (LOOP_PARAMETERS, index_t tasks, index_t tasks_per_group,
               index_t split_length KEPT_VALUES(KEPT_PARAMETER)),
              (LOOP_ARGUMENTS, tasks, tasks_per_group, split_length KEPT_VALUES(KEPT_ARGUMENT))) {
#define SET_KEPT_POINTER(name, dtype, made_in, used_in) task.name = name;
#define MAKE_PASS(pass) values = make_pass(pass, &geometry, partials, &task, buffers, run, values)
  const Run buffers = BUFFERS;
  const index_t group = GROUP_NUMBER;
  const index_t end = min((group + 1) * tasks_per_group, tasks);
  for (index_t number = group * tasks_per_group; number < end; number++) {
    Task task;
    task.split = geometry.splits == 1 ? 0 : number / geometry.rows;
    task.row = number - task.split * geometry.rows;
    task.begin = task.split * split_length;
    task.end = min(task.begin + split_length, geometry.runs * geometry.columns);
    task.kept_origin = group * split_length - task.begin;
    KEPT_VALUES(SET_KEPT_POINTER)

    const Run run = open_run(buffers, &geometry, task.row, 0);
    RowValues values = start_row(run, &geometry);
    FOR_EACH_PASS(MAKE_PASS)
    if (geometry.stage == FOLD_PASSES && task.split == 0) finish_row(run, values);
  }
}
