// Folds on a CPU with SIMD across rows, for rows that are interleaved in memory or very short.
//
// A group is one work-item. A task is up to STRIP neighbouring rows of one sheet (geometry.h), a
// lane for each, and one split of their positions.
#include "kernels/loop/strip.cl"
#include "kernels/tensor/serial_kernel.cl"

#define VALUE_LANES_MEMBER(name, dtype) VALUE(dtype) name[STRIP];
typedef struct {
  ROW_VALUES(VALUE_LANES_MEMBER)
} ValueStrip;

typedef struct {
  index_t row;  // Of lane 0.
  int lanes;
  index_t split;
  index_t begin;  // Positions in the rows.
  index_t end;
} Task;

INLINE RowValues get_values(const ValueStrip* strip, int lane) {
#define GET_VALUE(name, dtype) values.name = strip->name[lane];
  RowValues values = {0};
  ROW_VALUES(GET_VALUE)
  return values;
}

INLINE void set_values(ValueStrip* strip, int lane, RowValues values) {
#define SET_VALUE(name, dtype) strip->name[lane] = values.name;
  ROW_VALUES(SET_VALUE)
}

// The same run, `lane` rows further on. The rows of a sheet are the innermost axis of the runs.
INLINE Run run_of_lane(Run run, const Geometry* geometry, int lane) {
#define SHIFT_POINTER(name, dtype, known, access) \
  run.name += lane * STRIDE_OR(known, geometry->name.runs.strides[0]);
  OPERANDS(SHIFT_POINTER)
  return run;
}

// Adds the positions from `begin` to `end` to `strip`.
INLINE void visit_positions(int pass, const Geometry* geometry, const Task* task, Run buffers,
                            Run run, const ValueStrip* values, index_t begin, index_t end,
                            Strip* strip) {
  for (index_t index = begin; index < end; index++) {
    index_t column = index;
    if (geometry->runs > 1) {
      run = open_run(buffers, geometry, task->row, index / geometry->columns);
      column = index % geometry->columns;
    }
    for (int lane = 0; lane < task->lanes; lane++) {
      Element element;
      const Totals terms = visit_element(pass, run_of_lane(run, geometry, lane),
                                         get_values(values, lane), &element, column, index);
      merge_into_lane(pass, strip, lane, terms);
    }
  }
}

INLINE void make_pass(int pass, const Geometry* geometry, global Totals* partials, const Task* task,
                      Run buffers, Run run, ValueStrip* values) {
  Strip totals;
  Strip lost;
  Strip block;
  for (int lane = 0; lane < task->lanes; lane++) {
    set_lane(pass, &totals, lane, start_running().totals);
    set_lane(pass, &lost, lane, start_running().lost);
  }
  const index_t end = makes_pass(pass, geometry) ? task->end : 0;
  for (index_t begin = task->begin; begin < end; begin += STRIP_DEPTH) {
    for (int lane = 0; lane < task->lanes; lane++) {
      set_lane(pass, &block, lane, identities());
    }
    visit_positions(pass, geometry, task, buffers, run, values, begin,
                    min(begin + STRIP_DEPTH, end), &block);
    for (int lane = 0; lane < task->lanes; lane++) {
      Running running = {get_lane(pass, &totals, lane), get_lane(pass, &lost, lane)};
      running = accumulate(pass, running, get_lane(pass, &block, lane));
      set_lane(pass, &totals, lane, running.totals);
      set_lane(pass, &lost, lane, running.lost);
    }
  }
  if (pass == FOLD_PASSES) return;

  for (int lane = 0; lane < task->lanes && geometry->splits > 1; lane++) {
    const Running running = {get_lane(pass, &totals, lane), {0}};
    set_lane(pass, &totals, lane,
             join_splits(pass, geometry, partials, task->row + lane, task->split, running));
  }
  for (int lane = 0; lane < task->lanes; lane++) {
    set_values(
        values, lane,
        derive(pass + 1, run, geometry, get_values(values, lane), get_lane(pass, &totals, lane)));
  }
}

SERIAL_KERNEL(fusion_lanes,
              (LOOP_PARAMETERS, index_t tasks, index_t tasks_per_group, index_t split_length,
               index_t sheet),
              (LOOP_ARGUMENTS, tasks, tasks_per_group, split_length, sheet)) {
#define MAKE_PASS(pass) make_pass(pass, &geometry, partials, &task, buffers, run, &values)
  const Run buffers = BUFFERS;
  const index_t strips_per_sheet = (sheet + STRIP - 1) / STRIP;
  const index_t strips = geometry.rows / sheet * strips_per_sheet;
  const index_t group = GROUP_NUMBER;
  const index_t end = min((group + 1) * tasks_per_group, tasks);
  for (index_t number = group * tasks_per_group; number < end; number++) {
    const index_t row_in_sheet = number % strips_per_sheet * STRIP;
    Task task;
    task.row = number % strips / strips_per_sheet * sheet + row_in_sheet;
    task.lanes = min(sheet - row_in_sheet, (index_t)STRIP);
    task.split = number / strips;
    task.begin = task.split * split_length;
    task.end = min(task.begin + split_length, geometry.runs * geometry.columns);

    const Run run = open_run(buffers, &geometry, task.row, 0);
    ValueStrip values;
    for (int lane = 0; lane < task.lanes; lane++) {
      set_values(&values, lane, start_row(run_of_lane(run, &geometry, lane), &geometry));
    }
    FOR_EACH_PASS(MAKE_PASS)
    if (geometry.stage < FOLD_PASSES || task.split > 0) continue;
    for (int lane = 0; lane < task.lanes; lane++) {
      finish_row(run_of_lane(run, &geometry, lane), get_values(&values, lane));
    }
  }
}
