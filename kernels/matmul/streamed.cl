// The CPU matmul for m or n up to about 16. It reads the wide operand once, in the order in which
// it is stored, and never copies it: STREAMS of its contiguous lines at a time, while the next
// ones are prefetched.
//
// A group is one work-item. It keeps the sums of ROWS rows and at most BLOCK_COLUMNS columns in
// private memory, and widens the narrow operand into private memory CHUNK_DEPTH at a time. Rows
// past the end repeat the last one, and are never stored.
#include "kernels/matmul/lanes.cl"
#include "kernels/matmul/task_grid.cl"
#include "kernels/tensor/serial_kernel.cl"

// The padding keeps the rows in different cache sets.
#define NARROW_PITCH (CHUNK_DEPTH + 16)
#define SUMS_PITCH (BLOCK_COLUMNS + 16)

#if WIDE_DEPTH_MAJOR

// The lines run along k, so this is a dot product of each with each row.

INLINE acc_t sum_of_lanes(lanes_t lanes) {
#if LANES == 16
  const acc4_t quad = (lanes.lo + lanes.hi).lo + (lanes.lo + lanes.hi).hi;
#elif LANES == 8
  const acc4_t quad = lanes.lo + lanes.hi;
#else
  const acc4_t quad = lanes;
#endif
  return (quad.x + quad.z) + (quad.y + quad.w);
}

// Takes `lines` lines, a number known at compile time.
INLINE void multiply_lines(global const in_t* wide, long stride, int lines, int depth,
                           const acc_t* narrow, acc_t* sums) {
  lanes_t dots[ROWS][STREAMS] = {0};
  int p = 0;
  for (; p + LANES <= depth; p += LANES) {
#pragma unroll
    for (int line = 0; line < STREAMS; line++) {
      if (line >= lines) continue;
      prefetch_line(wide + (line + STREAMS) * stride + p);
      const lanes_t values = load_lanes(wide + line * stride + p);
#pragma unroll
      for (int row = 0; row < ROWS; row++) {
        dots[row][line] += values * *(const lanes_t*)(narrow + row * NARROW_PITCH + p);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < ROWS * STREAMS; i++) {
    const int row = i / STREAMS;
    const int line = i % STREAMS;
    if (line < lines) sums[row * SUMS_PITCH + line] += sum_of_lanes(dots[row][line]);
  }
#pragma unroll 1
  for (; p < depth; p++) {
    for (int line = 0; line < lines; line++) {
      const acc_t value = to_accumulator(wide[line * stride + p]);
      for (int row = 0; row < ROWS; row++) {
        sums[row * SUMS_PITCH + line] += value * narrow[row * NARROW_PITCH + p];
      }
    }
  }
}

#else

// The lines run along the columns, so each row of sums gets a multiple of each added to it.

// Two vectors at a time halve the broadcasts.
#define VECTORS 2

// Takes `lines` lines, a number known at compile time.
INLINE void multiply_lines(global const in_t* wide, long stride, int lines, int columns,
                           const acc_t* narrow, acc_t* sums) {
  int column = 0;
  for (; column + VECTORS * LANES <= columns; column += VECTORS * LANES) {
    lanes_t values[STREAMS][VECTORS];
#pragma unroll
    for (int line = 0; line < STREAMS; line++) {
      if (line >= lines) continue;
#pragma unroll
      for (int v = 0; v < VECTORS; v++) {
        global const in_t* from = wide + line * stride + column + v * LANES;
        if (v * LANES % LINE_ELEMENTS == 0) prefetch_line(from + STREAMS * stride);
        values[line][v] = load_lanes(from);
      }
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      lanes_t* to = (lanes_t*)(sums + row * SUMS_PITCH + column);
      lanes_t first = to[0];
      lanes_t second = to[1];
#pragma unroll
      for (int line = 0; line < STREAMS; line++) {
        if (line >= lines) continue;
        first += narrow[row * NARROW_PITCH + line] * values[line][0];
        second += narrow[row * NARROW_PITCH + line] * values[line][1];
      }
      to[0] = first;
      to[1] = second;
    }
  }
#pragma unroll 1
  for (; column < columns; column++) {
    for (int line = 0; line < lines; line++) {
      const acc_t value = to_accumulator(wide[line * stride + column]);
      for (int row = 0; row < ROWS; row++) {
        sums[row * SUMS_PITCH + column] += value * narrow[row * NARROW_PITCH + line];
      }
    }
  }
}

#endif

INLINE void multiply_chunk(global const in_t* wide, const Operand* layout, int columns, int depth,
                           const acc_t* narrow, acc_t* sums) {
  const long stride = WIDE_DEPTH_MAJOR ? layout->outer_stride : layout->depth_stride;
  const int lines = WIDE_DEPTH_MAJOR ? columns : depth;
  const int length = WIDE_DEPTH_MAJOR ? depth : columns;
  for (int line = 0; line < lines;) {
    const acc_t* factors = narrow + (WIDE_DEPTH_MAJOR ? 0 : line);
    acc_t* line_sums = sums + (WIDE_DEPTH_MAJOR ? line : 0);
    if (line + STREAMS <= lines) {
      multiply_lines(wide + line * stride, stride, STREAMS, length, factors, line_sums);
      line += STREAMS;
    } else {
      multiply_lines(wide + line * stride, stride, 1, length, factors, line_sums);
      line++;
    }
  }
}

SERIAL_KERNEL(matmul_streamed,
              (global const in_t* narrow_data, const Operand narrow, global const in_t* wide_data,
               const Operand wide, global result_t* results,
               const TaskGrid grid EPILOGUE_PARAMETERS),
              (narrow_data, narrow, wide_data, wide, results, grid EPILOGUE_ARGUMENTS)) {
  const Epilogue epilogue = OPEN_EPILOGUE;
  acc_t chunk[ROWS * NARROW_PITCH] __attribute__((aligned(sizeof(lanes_t))));
  acc_t sums[ROWS * SUMS_PITCH] __attribute__((aligned(sizeof(lanes_t))));
  const Task task = find_task(&grid, GROUP_NUMBER, narrow_data, &narrow, wide_data, &wide);

  for (int row = 0; row < ROWS; row++) {
    for (int column = 0; column < task.columns; column += LANES) {
      *(lanes_t*)(sums + row * SUMS_PITCH + column) = 0;
    }
  }
  for (index_t first = 0; first < task.depth; first += CHUNK_DEPTH) {
    const int depth = min(task.depth - first, (index_t)CHUNK_DEPTH);
#pragma unroll 1
    for (int row = 0; row < ROWS; row++) {
      const index_t at =
          min(row, (int)task.rows - 1) * narrow.outer_stride + first * narrow.depth_stride;
      widen_run(task.row_data + at, narrow.depth_stride, depth, chunk + row * NARROW_PITCH);
    }
    multiply_chunk(task.column_data + first * wide.depth_stride, &wide, task.columns, depth, chunk,
                   sums);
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
