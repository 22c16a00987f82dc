// The CPU product with quantized weights.
//
// A group is one work-item, and takes ROWS rows of the activations and a range of the weights'
// tiles. It widens the activations into private memory, CHUNK_DEPTH at a time, and keeps ROWS x
// VECTORS vectors of sums in registers. For each group of weights it computes
//
//   scale * sum(x * code) + offset * sum(x)
//
// A code is masked and converted where it stands in its word, and its x is scaled by a power of two
// to make up for that. So a vector of weights costs two instructions beside its multiply-adds.
//
// That form makes NaN of an infinite x, and overflows early. So sums that are not finite are
// computed again from the weights themselves.
#define WIDTH LANES
#include "kernels/matmul/lanes.cl"
#include "kernels/quantized/activations.cl"
#include "kernels/quantized/unpack.cl"
#include "kernels/tensor/serial_kernel.cl"

// A *run* of columns lies in one group and one block, and is the inner loop's step.
#if GROUP_DEPTH % BLOCK_DEPTH == 0
#define RUN_DEPTH BLOCK_DEPTH
#else
#define RUN_DEPTH 16
#endif

#define CHUNK_PITCH (CHUNK_DEPTH + 48)  // Room for zeros, and the rows differ in cache set.
#define TASK_COLUMNS (MOST_TILES * TILE_ROWS)
#define PREFETCH_WORDS 512

// One or two sums would wait for each other's multiply-adds, so they are split in two.
#define CHAINS (ROWS * VECTORS <= 2 ? 2 : 1)

// Every term is 2^TERM_EXPONENT times its value. Scaling x upwards loses no bits of a small one.
#define TERM_EXPONENT 24

typedef struct {
  float x[ROWS * CHUNK_PITCH] __attribute__((aligned(LINE_BYTES)));
  float run_sums[ROWS][CHUNK_DEPTH / RUN_DEPTH];  // Of the unscaled x.
} Chunk;

// The top code holds the sign bit, so it alone is shifted down.
INLINE bool is_top_code(int p) { return shift_of(p) + BITS == 32; }

INLINE weights_t code_in_place(words_t words, int p) {
  if (is_top_code(p)) return field_of(words >> shift_of(p), ~0u);
  return field_of(words, CODE_MASK << shift_of(p));
}

INLINE void load_chunk_row(Chunk* chunk, int row, global const in_t* from, index_t stride,
                           int depth) {
  float* x = chunk->x + row * CHUNK_PITCH;
  widen_run(from, stride, depth, x);
  vstore16((float16)0, 0, x + depth);
  vstore16((float16)0, 1, x + depth);
  float factors[RUN_DEPTH] __attribute__((aligned(LINE_BYTES)));
#pragma unroll
  for (int p = 0; p < RUN_DEPTH; p++) {
    factors[p] = 1 << (TERM_EXPONENT - (is_top_code(p) ? 0 : shift_of(p)));
  }
  PLAIN_LOOP
  for (int run = 0; run * RUN_DEPTH < depth; run++) {
    float8* values = (float8*)(x + run * RUN_DEPTH);
    float8 sum = 0;
#pragma unroll
    for (int i = 0; i < RUN_DEPTH / 8; i++) {
      sum += values[i];
      values[i] *= ((const float8*)factors)[i];
    }
    const float4 quad = sum.lo + sum.hi;
    chunk->run_sums[row][run] = (quad.x + quad.z) + (quad.y + quad.w);
  }
}

// Adds the terms of the run whose codes start at bit `shift` of four lines. The loop over them is
// not unrolled, or the compiler would start more loads than it has registers for.
INLINE void multiply_run(global const uint* lines, uint shift, const float* x,
                         weights_t sums[CHAINS][ROWS][VECTORS]) {
#pragma unroll 1
  for (int t = 0; t < 4; t++, lines += TILE_ROWS, x += 2) {
    prefetch_line(lines + PREFETCH_WORDS);
    if (VECTORS * LANES > 16) prefetch_line(lines + PREFETCH_WORDS + 16);
#pragma unroll
    for (int i = 0; i < RUN_DEPTH / 4; i++) {
      const int p = 8 * (i / 2) + i % 2;
#pragma unroll
      for (int v = 0; v < VECTORS; v++) {
        const weights_t codes = code_in_place(((global const words_t*)lines)[v] >> shift, p);
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
          sums[i % CHAINS][row][v] += x[row * CHUNK_PITCH + p] * codes;
        }
      }
    }
  }
}

// Adds a chunk's products to the totals of VECTORS vectors of columns, from `column` on.
INLINE void multiply_chunk(global const uchar* tensor, const Weights* weights, index_t column,
                           index_t first, uint depth, const Chunk* chunk, float* totals) {
  global const uint* words = words_of(tensor, weights, column) + line_of(first) * TILE_ROWS;
  for (uint p = 0; p < depth;) {
    const index_t group = group_of(weights, first + p);
    const uint end =
        GROUP_DEPTH == 0 ? depth : min((index_t)depth, (group + 1) * GROUP_DEPTH - first);
    global const scale_t* scales = scale_of(tensor, weights, column, group);
    weights_t sums[CHAINS][ROWS][VECTORS] = {0};
    float x_sums[ROWS] = {0};
#pragma unroll 1
    for (; p < end; p += RUN_DEPTH) {
      const uint shift = RUN_DEPTH == BLOCK_DEPTH ? 0 : shift_of(p);
      multiply_run(words + p / BLOCK_DEPTH * 4 * TILE_ROWS, shift, chunk->x + p, sums);
#pragma unroll
      for (int row = 0; row < ROWS; row++) {
        x_sums[row] += chunk->run_sums[row][p / RUN_DEPTH];
      }
    }
#pragma unroll
    for (int v = 0; v < VECTORS; v++) {
      const GroupScales factors = load_scales(scales + v * LANES);
#pragma unroll
      for (int row = 0; row < ROWS; row++) {
        const weights_t sum =
            CHAINS == 1 ? sums[0][row][v] : sums[0][row][v] + sums[CHAINS - 1][row][v];
        ((weights_t*)(totals + row * TASK_COLUMNS))[v] +=
            sum * (1.0f / (1 << TERM_EXPONENT)) * factors.scales + x_sums[row] * factors.offsets;
      }
    }
  }
}

// Computes again each of a row's `count` totals that is not finite.
INLINE void recompute_row(global const in_t* x, index_t stride, global const uchar* tensor,
                          const Weights* weights, index_t first_column, int count, float* totals) {
  PLAIN_LOOP
  for (int column = 0; column < count; column += LANES) {
    weights_t* total = (weights_t*)(totals + column);
    if (all(*total - *total == 0)) continue;
    global const uint* words = words_of(tensor, weights, first_column + column);
    weights_t sum = 0;
    PLAIN_LOOP
    for (index_t p = 0; p < weights->columns; p++) {
      const GroupScales factors =
          load_scales(scale_of(tensor, weights, first_column + column, group_of(weights, p)));
      sum +=
          to_accumulator(x[p * stride]) *
          unpack(*(global const words_t*)(words + line_of(p) * TILE_ROWS), shift_of(p), &factors);
    }
    *total = *total - *total == 0 ? *total : sum;
  }
}

INLINE void write_row(const Epilogue* epilogue, global out_t* c, index_t n, index_t row,
                      index_t column, int count, const float* totals) {
#if EPILOGUE
  for (int done = 0; done < count; done += EPILOGUE_RUN) {
    out_t products[EPILOGUE_RUN];
    const int span = min(count - done, EPILOGUE_RUN);
    for (int i = 0; i < span; i++) {
      products[i] = to_output(totals[done + i]);
    }
    finish_span(epilogue, row, column + done, false, span, products);
  }
#else
  for (int i = 0; i < count; i += 4) {
    store_output_quad(c + (row * n + column + i), *(const acc4_t*)(totals + i), count - i, false);
  }
#endif
}

SERIAL_KERNEL(quantized_simd,
              (global const in_t* a_data, const Operand a, global const uchar* tensor,
               const Weights weights, global out_t* c, index_t rows,
               index_t task_columns EPILOGUE_PARAMETERS),
              (a_data, a, tensor, weights, c, rows, task_columns EPILOGUE_ARGUMENTS)) {
  const Epilogue epilogue = OPEN_EPILOGUE;
  Chunk chunk;
  float totals[ROWS * TASK_COLUMNS] __attribute__((aligned(LINE_BYTES)));
  const index_t row_blocks = (rows + ROWS - 1) / ROWS;
  const index_t first_row = (index_t)GROUP_NUMBER % row_blocks * ROWS;
  const index_t first_column = (index_t)GROUP_NUMBER / row_blocks * task_columns;
  const int columns = min(task_columns, weights.rows - first_column);

  for (int row = 0; row < ROWS; row++) {
    for (int column = 0; column < task_columns; column += LANES) {
      *(weights_t*)(totals + row * TASK_COLUMNS + column) = 0;
    }
  }
  for (index_t first = 0; first < a.depth; first += CHUNK_DEPTH) {
    const int depth = min(a.depth - first, (index_t)CHUNK_DEPTH);
#pragma unroll 1
    for (int row = 0; row < ROWS; row++) {  // Rows past the end repeat the last one.
      const index_t start = row_start(&a, min(first_row + row, rows - 1));
      load_chunk_row(&chunk, row, a_data + (start + first * a.depth_stride), a.depth_stride, depth);
    }
    for (int column = 0; column < columns; column += VECTORS * LANES) {
      multiply_chunk(tensor, &weights, first_column + column, first, depth, &chunk,
                     totals + column);
    }
  }
  for (int row = 0; row < min(rows - first_row, (index_t)ROWS); row++) {
    recompute_row(a_data + row_start(&a, first_row + row), a.depth_stride, tensor, &weights,
                  first_column, columns, totals + row * TASK_COLUMNS);
    write_row(&epilogue, c, weights.rows, first_row + row, first_column, columns,
              totals + row * TASK_COLUMNS);
  }
}
