// Packs blocks of the operands, and multiplies them in a tile of SIMD registers. See packed.cl.
#include "kernels/matmul/block.cl"
#include "kernels/matmul/lanes.cl"

#define PANEL_COLUMNS (TILE_VECTORS * LANES)

// Element (row, p) of a strip is at row * STRIP_ROW_STEP + p * STRIP_DEPTH_STEP, which keeps the
// operand's own order. Unless that is depth-major, one strip is only a part of each cache line, so
// several are packed at once. The padding spreads the rows over the sets of the L1 cache.
#define PADDED_DEPTH (MOST_DEPTH + 176)
#define STRIP_SIZE (TILE_ROWS * PADDED_DEPTH)
#if ROWS_DEPTH_MAJOR
#define STRIPS 1
#define STRIP_ROW_STEP PADDED_DEPTH
#define STRIP_DEPTH_STEP 1
#else
#define STRIPS 8
#define STRIP_ROW_STEP 1
#define STRIP_DEPTH_STEP TILE_ROWS
#endif

// The inner loop prefetches once in PREFETCH_STEPS. Little is unrolled, here and elsewhere, as the
// time to compile limits how many variants a search can try.
#define UNROLLED_STEPS 4
#define PREFETCH_STEPS 8

// A CPU multiplies floats several times as fast as 32-bit integers, and a block's sums of i8
// products are exact in f32. So their packed copies are turned into floats, and each tile back.
#define IS_I8_i8 1
#if JOIN(IS_I8_, IN) && MOST_DEPTH <= 1024
#define TO_SUMS(factors) JOIN(as_uint, LANES)(JOIN(convert_int, LANES)(factors))
typedef VECTOR(float, LANES) factors_t;

INLINE void make_factors(lanes_t* packed, int count) {
  PLAIN_LOOP
  for (int i = 0; i * LANES < count; i++) {
    packed[i] = JOIN(as_uint, LANES)(JOIN(convert_float, LANES)(JOIN(as_int, LANES)(packed[i])));
  }
}
#define AS_FACTOR as_float
#define AS_FACTORS JOIN(as_float, LANES)
#else
typedef lanes_t factors_t;
INLINE void make_factors(lanes_t* packed, int count) {}
#define TO_SUMS
#define AS_FACTOR
#define AS_FACTORS
#endif

// The part of C that one tile adds to.
typedef struct {
  global acc_t* start;
  index_t row_stride;
  index_t column_stride;
  int rows;
  int columns;
  bool first;  // Whether it holds nothing yet.
} Target;

// Element (column, p) of a block of `depth` is at this index of its panels.
INLINE int panel_index(int column, int p, int depth) {
  return (column / PANEL_COLUMNS * depth + p) * PANEL_COLUMNS + column % PANEL_COLUMNS;
}

// Packs the first `columns` of an outer-major block, a multiple of LANES.
INLINE void copy_columns(const Block* block, int columns, acc_t* panels) {
  const int rows_ahead = 4;
  for (int p = 0; p < block->depth; p++) {
    global const in_t* from = block->start + p * block->depth_stride;
    PLAIN_LOOP
    for (int column = 0; column < columns; column += LANES) {
      prefetch_line(from + column + rows_ahead * (long)block->depth_stride);
      *(lanes_t*)(panels + panel_index(column, p, block->depth)) = load_lanes(from + column);
    }
  }
}

// Packs the first `columns` and `depth` of a depth-major block, both multiples of 4.
INLINE void transpose_columns(const Block* block, int columns, int depth, acc_t* panels) {
  const index_t stride = block->outer_stride;
  for (int column = 0; column < columns; column += 4) {
    global const in_t* from = block->start + column * stride;
    acc4_t* to = (acc4_t*)(panels + panel_index(column, 0, block->depth));
    PLAIN_LOOP
    for (int p = 0; p < depth; p += 4) {
      prefetch_line(from + p + (4 + p / 4 % 4) * (long)stride);
      const acc4_t w = load_quad(from + p);
      const acc4_t x = load_quad(from + p + stride);
      const acc4_t y = load_quad(from + p + 2 * stride);
      const acc4_t z = load_quad(from + p + 3 * stride);
      to[(p + 0) * (PANEL_COLUMNS / 4)] = (acc4_t)(w.s0, x.s0, y.s0, z.s0);
      to[(p + 1) * (PANEL_COLUMNS / 4)] = (acc4_t)(w.s1, x.s1, y.s1, z.s1);
      to[(p + 2) * (PANEL_COLUMNS / 4)] = (acc4_t)(w.s2, x.s2, y.s2, z.s2);
      to[(p + 3) * (PANEL_COLUMNS / 4)] = (acc4_t)(w.s3, x.s3, y.s3, z.s3);
    }
  }
}

// Packs what lies outside the first `columns` and `depth`, and pads the last vector with zeros.
INLINE void gather_other_columns(const Block* block, int columns, int depth, acc_t* panels) {
  const int padded = (block->outer + LANES - 1) / LANES * LANES;
  for (int column = depth < block->depth ? 0 : columns; column < padded; column++) {
    acc_t* to = panels + panel_index(column, 0, block->depth);
    PLAIN_LOOP
    for (int p = column < columns ? depth : 0; p < block->depth; p++) {
      to[p * PANEL_COLUMNS] =
          column < block->outer
              ? to_accumulator(block->start[column * block->outer_stride + p * block->depth_stride])
              : 0;
    }
  }
}

INLINE void pack_panels(const Block* block, acc_t* panels) {
  int columns = 0;
  int depth = block->depth;
  if (!COLUMNS_DEPTH_MAJOR && block->outer_stride == 1) {
    columns = block->outer / LANES * LANES;
    copy_columns(block, columns, panels);
  } else if (COLUMNS_DEPTH_MAJOR) {
    columns = block->outer / 4 * 4;
    depth = depth / 4 * 4;
    transpose_columns(block, columns, depth, panels);
  }
  gather_other_columns(block, columns, depth, panels);
  const int count = (block->outer + PANEL_COLUMNS - 1) / PANEL_COLUMNS;
  make_factors((lanes_t*)panels, count * PANEL_COLUMNS * block->depth);
}

INLINE void pack_strips(const Block* block, acc_t* strips) {
#if ROWS_DEPTH_MAJOR
#pragma unroll 1
  for (int row = 0; row < TILE_ROWS; row++) {
    widen_run(block->start + min(row, block->outer - 1) * block->outer_stride, 1, block->depth,
              strips + row * STRIP_ROW_STEP);
    make_factors((lanes_t*)(strips + row * STRIP_ROW_STEP), block->depth);
  }
#else
  for (int p = 0; p < block->depth; p++) {
    global const in_t* from = block->start + p * block->depth_stride;
    PLAIN_LOOP
    for (int first = 0; first < block->outer; first += TILE_ROWS) {
      acc_t* to = strips + first / TILE_ROWS * STRIP_SIZE + p * TILE_ROWS;
      if (block->outer_stride == 1 && first + TILE_ROWS + 3 <= block->outer) {
        // The last quad may spill into the next step's place, which is written later.
#pragma unroll
        for (int row = 0; row < TILE_ROWS; row += 4) {
          vstore4(load_quad(from + first + row), 0, to + row);
        }
        continue;
      }
#pragma unroll
      for (int row = 0; row < TILE_ROWS; row++) {
        to[row] = to_accumulator(from[min(first + row, block->outer - 1) * block->outer_stride]);
      }
    }
  }
  for (int strip = 0; strip * TILE_ROWS < block->outer; strip++) {
    make_factors((lanes_t*)(strips + strip * STRIP_SIZE), block->depth * TILE_ROWS);
  }
#endif
}

// Prefetches the steps from `p` on of the strip that `next` starts with.
INLINE void prefetch_strip(const Block* next, int p) {
#if ROWS_DEPTH_MAJOR
  global const in_t* from = next->start + p;
#pragma unroll
  for (int row = 0; row < TILE_ROWS; row++) {
    prefetch_line(from);
    from += next->outer_stride;
  }
#else
  global const in_t* from = next->start + p * (long)next->depth_stride;
#pragma unroll
  for (int step = 0; step < PREFETCH_STEPS; step++) {
    prefetch_line(from);
    from += next->depth_stride;
  }
#endif
}

INLINE void prefetch_target(const Target* target) {
#pragma unroll
  for (int row = 0; row < TILE_ROWS; row++) {
#pragma unroll
    for (int column = 0; column < PANEL_COLUMNS; column += LINE_BYTES / sizeof(acc_t)) {
      prefetch_line(target->start + row * (long)target->row_stride + column);
    }
  }
}

INLINE void multiply_step(const acc_t* strip, const lanes_t* panel, int vectors,
                          factors_t sums[TILE_ROWS][TILE_VECTORS]) {
#pragma unroll
  for (int row = 0; row < TILE_ROWS; row++) {
#pragma unroll
    for (int v = 0; v < TILE_VECTORS; v++) {
      if (v < vectors)
        sums[row][v] += AS_FACTOR(strip[row * STRIP_ROW_STEP]) * AS_FACTORS(panel[v]);
    }
  }
}

// Multiplies a strip with the first `vectors` of a panel, a number known at compile time. Row i of
// the product goes to tile + i * TILE_VECTORS.
INLINE void multiply_tile(const acc_t* strip, const lanes_t* panel, int vectors, const Block* next,
                          lanes_t* tile) {
  factors_t sums[TILE_ROWS][TILE_VECTORS] = {0};
  int p = 0;
#pragma unroll 1
  for (; p + UNROLLED_STEPS <= next->depth; p += UNROLLED_STEPS) {
    if (p % PREFETCH_STEPS == 0) prefetch_strip(next, p);
#pragma unroll
    for (int step = 0; step < UNROLLED_STEPS; step++) {
      multiply_step(strip, panel, vectors, sums);
      strip += STRIP_DEPTH_STEP;
      panel += TILE_VECTORS;
    }
  }
#pragma unroll 1
  for (; p < next->depth; p++) {
    multiply_step(strip, panel, vectors, sums);
    strip += STRIP_DEPTH_STEP;
    panel += TILE_VECTORS;
  }
#pragma unroll
  for (int i = 0; i < TILE_ROWS * TILE_VECTORS; i++) {
    if (i % TILE_VECTORS < vectors) tile[i] = TO_SUMS(sums[i / TILE_VECTORS][i % TILE_VECTORS]);
  }
}

INLINE void add_to_target(const lanes_t* tile, const Target* target) {
  const int vectors = target->column_stride == 1 ? target->columns / LANES : 0;
  PLAIN_LOOP
  for (int row = 0; row < target->rows; row++) {
    global unaligned_lanes_t* to =
        (global unaligned_lanes_t*)(target->start + row * target->row_stride);
    const lanes_t* sums = tile + row * TILE_VECTORS;
#pragma unroll
    for (int v = 0; v < TILE_VECTORS; v++) {
      if (v < vectors) to[v] = target->first ? sums[v] : to[v] + sums[v];
    }
  }
  PLAIN_LOOP
  for (int column = vectors * LANES; column < target->columns; column++) {
    global acc_t* to = target->start + column * target->column_stride;
    const acc_t* sums = (const acc_t*)tile + column;
    PLAIN_LOOP
    for (int row = 0; row < target->rows; row++) {
      const acc_t sum = sums[row * PANEL_COLUMNS];
      to[row * target->row_stride] = target->first ? sum : to[row * target->row_stride] + sum;
    }
  }
}

// Multiplies a strip with all panels. `target` spans them all.
INLINE void multiply_strip(const acc_t* strip, const lanes_t* panels, const Block* next,
                           Target target) {
#pragma unroll 1
  for (int left = target.columns; left > 0; left -= PANEL_COLUMNS) {
    target.columns = min(left, PANEL_COLUMNS);
    prefetch_target(&target);
    lanes_t tile[TILE_ROWS * TILE_VECTORS];
    if (left > PANEL_COLUMNS - LANES) {
      multiply_tile(strip, panels, TILE_VECTORS, next, tile);
    } else {
#pragma unroll 1
      for (int v = 0; v * LANES < left; v++) {
        multiply_tile(strip, panels + v, 1, next, tile + v);
      }
    }
    add_to_target(tile, &target);
    panels += next->depth * TILE_VECTORS;
    target.start += PANEL_COLUMNS * (long)target.column_stride;
  }
}

// Multiplies at most STRIPS strips with all panels. `target` spans them all.
INLINE void multiply_rows(const Block* block, const lanes_t* panels, lanes_t* strips,
                          Target target) {
  pack_strips(block, (acc_t*)strips);
  Block next = *block;
  next.start += STRIPS * TILE_ROWS * (long)block->outer_stride;
#pragma unroll 1
  for (int strip = 0; strip < STRIPS && strip * TILE_ROWS < block->outer; strip++) {
    target.rows = min(block->outer - strip * TILE_ROWS, TILE_ROWS);
    multiply_strip((const acc_t*)strips + strip * STRIP_SIZE, panels, &next, target);
    next.start += TILE_ROWS * (long)block->outer_stride;
    target.start += TILE_ROWS * (long)target.row_stride;
  }
}
