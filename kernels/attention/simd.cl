// Attention for CPUs: one work-item takes a whole task (tasks.cl), with SIMD vectors of LANES.
//
// The lanes hold different rows, so the softmax never reduces across a vector, and both products
// multiply vectors of rows by single elements of k or v. A *panel* is VECTORS such vectors, and a
// task has `task_panels` of them. Each tile of `tile_n` keys and values is copied once, as dense
// f32, and used by every panel while it is in cache. The arrays are sized for MOST_PANELS and
// MOST_TILE_N, so that one program serves every length.
#include "kernels/attention/tasks.cl"
#include "kernels/tensor/prefetch.cl"
#include "kernels/tensor/serial_kernel.cl"

#define PANEL_ROWS (VECTORS * LANES)
#define WIDEST_ROW (HEAD_SIZE > VALUE_SIZE ? HEAD_SIZE : VALUE_SIZE)

// An odd number of cache lines, so that the rows of a tile fall into different cache sets.
#define PITCH(size) (ROUND_UP(size, 16) | 16)

#define FOR_EACH_VECTOR(x) UNROLL for (int x = 0; x < VECTORS; x++)
#define PLAIN_LOOP _Pragma("clang loop unroll(disable) vectorize(disable)")
#define AS_FLOATS JOIN(as_float, LANES)
#define AS_UINTS JOIN(as_uint, LANES)

typedef VECTOR(float, LANES) floats_t;
typedef VECTOR(int, LANES) ints_t;
typedef VECTOR(STORED(IN), LANES) __attribute__((aligned(sizeof(element_t)))) elements_t;

#define LOAD_f32(from) (*(global const elements_t*)(from))
#define LOAD_f16(from) JOIN(vload_half, LANES)(0, (global const half*)(from))
#define LOAD_bf16(from) AS_FLOATS(JOIN(convert_uint, LANES)(LOAD_f32(from)) << 16)

// One value for each row of a panel.
typedef union {
  floats_t vectors[VECTORS];
  float rows[PANEL_ROWS];
} Column;

typedef struct {
  Column queries[HEAD_SIZE];
  Column sums[VALUE_SIZE];
  Column maxima;
  Column totals;
  Row rows[PANEL_ROWS];
} Panel;

// The rows of k or v that the next tile will need, for prefetching while this one is multiplied.
typedef struct {
  global const element_t* next;
  index_t stride;
  int rows_left;
  int rows_per_block;
} Lookahead;

INLINE void prefetch_rows(Lookahead* ahead, int size) {
  PLAIN_LOOP
  for (int rows = ahead->rows_per_block; rows > 0 && ahead->rows_left > 0;
       rows--, ahead->rows_left--) {
    UNROLL for (int column = 0; column < WIDEST_ROW; column += LINE_BYTES / sizeof(element_t)) {
      if (column < size) prefetch_line(ahead->next + column);
    }
    ahead->next += ahead->stride;
  }
}

// 2 to the power of x, for x <= 0, with a relative error under 2e-7. The driver's own exp2 may not
// be vectorized. Adding `magic` leaves the biased exponent, rounded, in the last bits.
INLINE floats_t exp2_lanes(floats_t x) {
  const float magic = 0x1.8p23f + 127;
  x = x < -127.0f ? (floats_t)-127.0f : x;
  const floats_t shifted = x + magic;
  const floats_t fraction = x - (shifted - magic);
  floats_t power = 1.326472731e-3f * fraction + 9.671512991e-3f;
  power = power * fraction + 5.550733581e-2f;
  power = power * fraction + 2.402224243e-1f;
  power = power * fraction + 6.931470037e-1f;
  power = power * fraction + 1.0f;
  return power * AS_FLOATS(AS_UINTS(shifted) << 23);
}

INLINE void copy_tile(float* to, int size, global const element_t* from, const Strides* strides,
                      int rows) {
  PLAIN_LOOP
  for (int row = 0; row < rows; row++, from += strides->row, to += PITCH(size)) {
    const int in_vectors = strides->column == 1 ? size / LANES * LANES : 0;
    if (in_vectors > 0) {
      UNROLL for (int column = 0; column < WIDEST_ROW; column += LANES) {
        if (column + LANES <= size) *(floats_t*)(to + column) = JOIN(LOAD_, IN)(from + column);
      }
    }
    PLAIN_LOOP
    for (int column = in_vectors; column < size; column++) {
      to[column] = WIDEN(IN, from[column * strides->column]);
    }
  }
}

// Sets products[i] to the sum over d of scalars[i * i_step + d * d_step] * columns[d], for i below
// `count`, which is at most BLOCK. The products stay in registers only if each loop over them has a
// literal bound: the compiler optimizes a function before it inlines it.
INLINE void multiply_block(floats_t products[BLOCK][VECTORS], int count, const float* scalars,
                           int i_step, int d_step, const Column* columns, int depth) {
  UNROLL for (int i = 0; i < BLOCK; i++) {
    FOR_EACH_VECTOR(x) { products[i][x] = 0; }
  }
#pragma unroll 2
  for (int d = 0; d < depth; d++, scalars += d_step) {
    UNROLL for (int i = 0; i < BLOCK; i++) {
      if (i >= count) continue;
      FOR_EACH_VECTOR(x) { products[i][x] += scalars[i * i_step] * columns[d].vectors[x]; }
    }
  }
}

INLINE void multiply_keys(Column* scores, const Panel* panel, const float* keys, int count,
                          float scale, Lookahead* ahead) {
  PLAIN_LOOP
  for (int key = 0; key < count; key += BLOCK) {
    prefetch_rows(ahead, HEAD_SIZE);
    floats_t products[BLOCK][VECTORS];
    multiply_block(products, BLOCK, keys + key * PITCH(HEAD_SIZE), PITCH(HEAD_SIZE), 1,
                   panel->queries, HEAD_SIZE);
    UNROLL for (int i = 0; i < BLOCK; i++) {
      FOR_EACH_VECTOR(x) { scores[key + i].vectors[x] = products[i][x] * scale; }
    }
  }
}

INLINE void add_mask(Column* scores, const Panel* panel, int count, global const mask_t* mask,
                     index_t stride) {
  PLAIN_LOOP
  for (int key = 0; key < count; key++, mask += stride) {
    Column bias;
    UNROLL for (int row = 0; row < PANEL_ROWS; row++) {
      bias.rows[row] = mask_bias(mask[panel->rows[MASK_PER_ROW ? row : 0].mask]);
    }
    FOR_EACH_VECTOR(x) { scores[key].vectors[x] += bias.vectors[x]; }
  }
}

INLINE void hide_later_keys(Column* scores, const Panel* panel, index_t first_key, int count) {
  PLAIN_LOOP
  for (int row = 0; row < PANEL_ROWS; row++) {
    PLAIN_LOOP
    for (index_t key = max(panel->rows[row].visible_end - first_key, (index_t)0); key < count;
         key++) {
      scores[key].rows[row] = -INFINITY;
    }
  }
}

// Turns scores into weights. Returns the factor for the panel's earlier sums.
INLINE Column exponentiate(Column* scores, Panel* panel, int count) {
  Column maxima = panel->maxima;
  PLAIN_LOOP
  for (int key = 0; key < count; key++) {
    FOR_EACH_VECTOR(x) {
      const floats_t score = scores[key].vectors[x];
      maxima.vectors[x] = score > maxima.vectors[x] ? score : maxima.vectors[x];
    }
  }
  floats_t totals[VECTORS] = {0};
  PLAIN_LOOP
  for (int key = 0; key < count; key++) {
    FOR_EACH_VECTOR(x) {
      const floats_t weight = exp2_lanes((scores[key].vectors[x] - maxima.vectors[x]) * M_LOG2E_F);
      scores[key].vectors[x] = weight;
      totals[x] += weight;
    }
  }
  Column correction;
  FOR_EACH_VECTOR(x) {
    correction.vectors[x] = exp2_lanes((panel->maxima.vectors[x] - maxima.vectors[x]) * M_LOG2E_F);
    panel->totals.vectors[x] = panel->totals.vectors[x] * correction.vectors[x] + totals[x];
  }
  panel->maxima = maxima;
  return correction;
}

INLINE void add_value_columns(Column* sums, int columns, const Column* weights, const float* values,
                              int count, const Column* correction) {
  floats_t products[BLOCK][VECTORS];
  multiply_block(products, columns, values, 1, PITCH(VALUE_SIZE), weights, count);
  UNROLL for (int i = 0; i < BLOCK; i++) {
    if (i >= columns) continue;
    FOR_EACH_VECTOR(x) {
      sums[i].vectors[x] = sums[i].vectors[x] * correction->vectors[x] + products[i][x];
    }
  }
}

INLINE void multiply_values(Panel* panel, const Column* weights, const float* values, int count,
                            const Column* correction, Lookahead* ahead) {
  const int whole = VALUE_SIZE / BLOCK * BLOCK;
  PLAIN_LOOP
  for (int column = 0; column < whole; column += BLOCK) {
    prefetch_rows(ahead, VALUE_SIZE);
    add_value_columns(panel->sums + column, BLOCK, weights, values + column, count, correction);
  }
  if (whole < VALUE_SIZE) {
    add_value_columns(panel->sums + whole, VALUE_SIZE - whole, weights, values + whole, count,
                      correction);
  }
}

SERIAL_KERNEL(attention_simd,
              (ATTENTION_INPUTS, global result_t* results, const TaskGrid grid, float scale,
               index_t task_panels, index_t tile_n),
              (q, k, v, mask, counts, geometry, results, grid, scale, task_panels, tile_n)) {
  Panel panels[MOST_PANELS];
  Column scores[MOST_TILE_N];
  float keys[MOST_TILE_N * PITCH(HEAD_SIZE)] __attribute__((aligned(64)));
  float values[MOST_TILE_N * PITCH(VALUE_SIZE)] __attribute__((aligned(64)));
  const Task task =
      task_of_group(GROUP_NUMBER, &geometry, &grid, counts, task_panels * PANEL_ROWS, tile_n);
  const int used_panels = (task.rows + PANEL_ROWS - 1) / PANEL_ROWS;

  PLAIN_LOOP
  for (int row = 0; row < used_panels * PANEL_ROWS; row++) {
    Panel* panel = &panels[row / PANEL_ROWS];
    const int lane = row % PANEL_ROWS;
    panel->rows[lane] = locate_row(&geometry, &grid, &task, row);
    panel->maxima.rows[lane] = LEAST_SCORE;
    panel->totals.rows[lane] = 0;
    global const element_t* from = q + panel->rows[lane].q;
#pragma unroll 4
    for (int d = 0; d < HEAD_SIZE; d++) {
      panel->queries[d].rows[lane] = WIDEN(IN, from[d * geometry.q.column]);
    }
  }
  for (Panel* panel = panels; panel < panels + used_panels; panel++) {
    PLAIN_LOOP
    for (int column = 0; column < VALUE_SIZE; column++) {
      FOR_EACH_VECTOR(x) { panel->sums[column].vectors[x] = 0; }
    }
  }

  for (index_t key = task.first_key; key < task.end_key; key += tile_n) {
    const int tile_keys = min(task.end_key - key, tile_n);
    const int next_keys = min(task.end_key - key - tile_keys, tile_n);
    global const element_t* k_tile = k + task.at.k + key * geometry.k.row;
    global const element_t* v_tile = v + task.at.v + key * geometry.v.row;
    Lookahead k_ahead = {k_tile + tile_keys * geometry.k.row, geometry.k.row, next_keys,
                         (BLOCK + used_panels - 1) / used_panels};
    Lookahead v_ahead = {v_tile + tile_keys * geometry.v.row, geometry.v.row, next_keys,
                         tile_n * BLOCK / (VALUE_SIZE * used_panels) + 1};
    copy_tile(keys, HEAD_SIZE, k_tile, &geometry.k, tile_keys);
    copy_tile(values, VALUE_SIZE, v_tile, &geometry.v, tile_keys);

    PLAIN_LOOP
    for (Panel* panel = panels; panel < panels + used_panels; panel++) {
      // Later rows never see fewer keys.
      const index_t visible = panel->rows[PANEL_ROWS - 1].visible_end - key;
      if (visible <= 0) continue;
      const int count = min(visible, (index_t)tile_keys);
      multiply_keys(scores, panel, keys, count, scale, &k_ahead);
      if (MASK) {
        add_mask(scores, panel, count, mask + key * geometry.mask.column, geometry.mask.column);
      }
      if (CAUSAL && panel->rows[0].visible_end < key + count) {
        hide_later_keys(scores, panel, key, count);
      }
      const Column correction = exponentiate(scores, panel, count);
      multiply_values(panel, scores, values, count, &correction, &v_ahead);
    }
  }

  PLAIN_LOOP
  for (int row = 0; row < task.rows; row++) {
    const Panel* panel = &panels[row / PANEL_ROWS];
    const int lane = row % PANEL_ROWS;
    global result_t* to = results + panel->rows[lane].result;
    const float factor = normalizer(panel->totals.rows[lane]);
    store_statistics(to, panel->maxima.rows[lane], panel->totals.rows[lane]);
#pragma unroll 4
    for (int column = 0; column < VALUE_SIZE; column++) {
      store_column(to, column, panel->sums[column].rows[lane], factor);
    }
  }
}
