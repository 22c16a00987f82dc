// Folds for a CPU: a group of one work-item streams through memory, with no barriers.
//
// It keeps a strip of STRIP running totals, and adds DEPTH rows of input to them at a time in a
// loop that the compiler turns into SIMD. With ACROSS the strip's columns are neighbouring folds.
// Without, a run is wrapped into rows of STRIP elements, and the columns are merged at the end.
//
// The host also defines DENSE: whether the columns have stride 1.
#include "kernels/reduce/stages.cl"
#include "kernels/tensor/prefetch.cl"
#include "kernels/tensor/serial_kernel.cl"

// Running as a struct of arrays, which SIMD needs.
typedef struct {
  acc_t value[STRIP];
  acc_t lost[COMPENSATED ? STRIP : 1];
  index_t index[INDEXED ? STRIP : 1];
} Strip;

INLINE Running column_of(const Strip* strip, int column) {
  Running running = start();
  running.total.value = strip->value[column];
#if COMPENSATED
  running.lost = strip->lost[column];
#elif INDEXED
  running.total.index = strip->index[column];
#endif
  return running;
}

INLINE void set_column(Strip* strip, int column, Running running) {
  strip->value[column] = running.total.value;
#if COMPENSATED
  strip->lost[column] = running.lost;
#elif INDEXED
  strip->index[column] = running.total.index;
#endif
}

// How an address or an index moves within a block.
typedef struct {
  index_t first;
  index_t per_row;
  index_t per_column;
} Grid;

// `rows` must be a constant.
INLINE void fold_columns(Strip* strip, global const in_t* data, Grid at, Grid index, int rows,
                         int begin, int end) {
  for (int column = begin; column < end; column++) {
    global const in_t* top = data + at.first + (DENSE ? column : column * at.per_column);
    const index_t top_index = index.first + column * index.per_column;
    Partial block = lift(*top, top_index);
#pragma unroll
    for (int row = 1; row < DEPTH; row++) {
      if (row < rows) {
        block = append(block, lift(top[row * at.per_row], top_index + row * index.per_row));
      }
    }
    set_column(strip, column, accumulate(column_of(strip, column), block));
  }
}

INLINE void fold_rows(Strip* strip, global const in_t* data, Grid at, Grid index, int rows,
                      int columns) {
#if ACROSS && DENSE
  // The hardware prefetcher does not follow the jump to the next block's rows.
  const int chunk = 64;
  for (int begin = 0; begin < columns; begin += chunk) {
    const int end = min(begin + chunk, columns);
    for (int column = begin; column < end; column += LINE_BYTES / sizeof(in_t)) {
      for (int row = DEPTH; row < DEPTH + rows; row++) {
        prefetch_line(data + at.first + column + row * (long)at.per_row);
      }
    }
    fold_columns(strip, data, at, index, rows, begin, end);
  }
#else
  fold_columns(strip, data, at, index, rows, 0, columns);
#endif
}

// Folds `length` elements of a run, of each of `columns` folds if ACROSS.
INLINE void fold_stretch(Strip* strip, global const in_t* data, const Folds* folds, index_t first,
                         index_t first_index, index_t length, int columns) {
  const index_t per_row = ACROSS ? 1 : STRIP;
  const index_t stride = !ACROSS && DENSE ? 1 : folds->run_stride;
  for (index_t done = 0; done < length;) {
    const Grid at = {first + done * stride, per_row * stride,
                     ACROSS ? folds->starts.strides[0] : stride};
    const Grid index = {first_index + done * folds->index_stride, per_row * folds->index_stride,
                        ACROSS ? 0 : folds->index_stride};
    if (length - done >= DEPTH * per_row) {
      fold_rows(strip, data, at, index, DEPTH, ACROSS ? columns : STRIP);
      done += DEPTH * per_row;
    } else {
      fold_rows(strip, data, at, index, 1, ACROSS ? columns : min(length - done, per_row));
      done += per_row;
    }
  }
}

// A task is a fold, or with ACROSS a strip of them, and one split of its elements.
SERIAL_KERNEL(reduce_simd,
              (global const in_t* data, const Folds folds, SINK_PARAMETERS, index_t tasks,
               index_t tasks_per_group, index_t splits, index_t split_length),
              (data, folds, SINK, tasks, tasks_per_group, splits, split_length)) {
  const index_t first_task = (index_t)GROUP_NUMBER * tasks_per_group;
  for (index_t task = first_task; task < min(first_task + tasks_per_group, tasks); task++) {
    const index_t split = task % splits;
#if ACROSS
    const index_t row_length = folds.shape.sizes[0];
    const index_t strips_per_row = (row_length + STRIP - 1) / STRIP;
    const index_t first_column = task / splits % strips_per_row * STRIP;
    const index_t fold = task / splits / strips_per_row * row_length + first_column;
    const int columns = min(row_length - first_column, (index_t)STRIP);
#else
    const index_t fold = task / splits;
    const int columns = STRIP;
#endif

    Strip strip;
    for (int column = 0; column < columns; column++) {
      set_column(&strip, column, start());
    }
    const index_t first = fold_start(&folds, fold);
    const index_t end = min((split + 1) * split_length, folds.runs * folds.run_length);
    for (index_t position = split * split_length; position < end;) {
      const index_t run = position / folds.run_length;
      const index_t at = position - run * folds.run_length;
      const index_t length = min(folds.run_length - at, end - position);
      fold_stretch(&strip, data, &folds, first + run_start(&folds, run) + at * folds.run_stride,
                   run_index(&folds, run) + at * folds.index_stride, length, columns);
      position += length;
    }

#if !ACROSS
#pragma unroll
    for (int width = STRIP / 2; width > 0; width /= 2) {
      for (int column = 0; column < width; column++) {
        Running left = column_of(&strip, column);
        left.total = merge(left.total, column_of(&strip, column + width).total);
        set_column(&strip, column, left);
      }
    }
#endif
    const index_t place = fold_place(&folds, fold);
    for (int column = 0; column < (ACROSS ? columns : 1); column++) {
      deliver(SINK, place + column * folds.results.strides[0], split,
              column_of(&strip, column).total);
    }
  }
}
