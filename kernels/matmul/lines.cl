// Multiplies a few rows with a wide operand on a CPU. It reads that operand once, in the order in
// which it is stored, and never copies it: STREAMS of its contiguous lines at a time, while the
// next ones are prefetched.
//
// The sums of at most BLOCK_COLUMNS columns stay in private memory, and the narrow operand is
// widened into private memory CHUNK_DEPTH at a time.
#include "kernels/matmul/block.cl"
#include "kernels/matmul/lanes.cl"

// The padding keeps the rows in different cache sets.
#define NARROW_PITCH (CHUNK_DEPTH + 16)
#define SUMS_PITCH (BLOCK_COLUMNS + 16)

// Takes the lines' elements from `first` on, which fill no vector, one at a time.
INLINE void multiply_line_ends(global const in_t* wide, long stride, int lines, int rows, int first,
                               int length, const acc_t* narrow, acc_t* sums) {
#pragma unroll 1
  for (int at = first; at < length; at++) {
    for (int line = 0; line < lines; line++) {
      const int column = COLUMNS_DEPTH_MAJOR ? line : at;
      const int p = COLUMNS_DEPTH_MAJOR ? at : line;
      const acc_t value = to_accumulator(wide[line * stride + at]);
      for (int row = 0; row < rows; row++) {
        sums[row * SUMS_PITCH + column] += value * narrow[row * NARROW_PITCH + p];
      }
    }
  }
}

#if COLUMNS_DEPTH_MAJOR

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

// `lines` and `rows` are known at compile time.
INLINE void multiply_lines(global const in_t* wide, long stride, int lines, int rows, int depth,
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
        if (row < rows)
          dots[row][line] += values * *(const lanes_t*)(narrow + row * NARROW_PITCH + p);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < ROWS * STREAMS; i++) {
    const int row = i / STREAMS;
    const int line = i % STREAMS;
    if (line < lines && row < rows) sums[row * SUMS_PITCH + line] += sum_of_lanes(dots[row][line]);
  }
  multiply_line_ends(wide, stride, lines, rows, p, depth, narrow, sums);
}

#else

// The lines run along the columns, so each row of sums gets a multiple of each added to it.

// Two vectors at a time halve the broadcasts.
#define VECTORS 2

// `lines` and `rows` are known at compile time.
INLINE void multiply_lines(global const in_t* wide, long stride, int lines, int rows, int columns,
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
      if (row >= rows) continue;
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
  multiply_line_ends(wide, stride, lines, rows, column, columns, narrow, sums);
}

#endif

// Takes ROWS rows at a time, while the lines are in the L1 cache.
INLINE void multiply_chunk(const Block* wide, int rows, const acc_t* narrow, acc_t* sums) {
  const long stride = COLUMNS_DEPTH_MAJOR ? wide->outer_stride : wide->depth_stride;
  const int lines = COLUMNS_DEPTH_MAJOR ? wide->outer : wide->depth;
  const int length = COLUMNS_DEPTH_MAJOR ? wide->depth : wide->outer;
  for (int line = 0; line < lines; line += line + STREAMS <= lines ? STREAMS : 1) {
    global const in_t* from = wide->start + line * stride;
    PLAIN_LOOP
    for (int row = 0; row < rows;) {
      const acc_t* factors = narrow + row * NARROW_PITCH + (COLUMNS_DEPTH_MAJOR ? 0 : line);
      acc_t* to = sums + row * SUMS_PITCH + (COLUMNS_DEPTH_MAJOR ? line : 0);
      if (line + STREAMS > lines) {
        multiply_lines(from, stride, 1, 1, length, factors, to);
        row++;
      } else if (ROWS > 1 && row + 1 == rows) {
        multiply_lines(from, stride, STREAMS, 1, length, factors, to);
        row++;
      } else {
        multiply_lines(from, stride, STREAMS, ROWS, length, factors, to);
        row += ROWS;
      }
    }
  }
}

// Rows are padded to a multiple of ROWS, in `sums` and in `chunk`.
INLINE int padded_rows(int rows) { return (rows + ROWS - 1) / ROWS * ROWS; }

INLINE void clear_sums(int rows, int columns, acc_t* sums) {
  PLAIN_LOOP
  for (int row = 0; row < padded_rows(rows); row++) {
    PLAIN_LOOP
    for (int column = 0; column < columns; column += LANES) {
      *(lanes_t*)(sums + row * SUMS_PITCH + column) = 0;
    }
  }
}

// Adds the product of two blocks to `sums`. The padding repeats the last row.
INLINE void stream_block(const Block* narrow, const Block* wide, acc_t* chunk, acc_t* sums) {
  PLAIN_LOOP
  for (int row = 0; row < padded_rows(narrow->outer); row++) {
    widen_run(narrow->start + min(row, narrow->outer - 1) * narrow->outer_stride,
              narrow->depth_stride, narrow->depth, chunk + row * NARROW_PITCH);
  }
  multiply_chunk(wide, narrow->outer, chunk, sums);
}
