// Attention in portable OpenCL C, for any GPU.
//
// A group takes one task (tasks.cl) and steps through its keys, TILE_N at a time, with an online
// softmax. Its work-items form a grid of DOWN x ACROSS. Each keeps in registers ITEM_ROWS rows of
// the scores (every ACROSS-th key) and of the result (every ACROSS-th run of RUN columns).
//
// q, k and v pass through local memory in chunks, so any head size fits in a few KiB.
#include "kernels/attention/tasks.cl"
#include "kernels/tensor/packet.cl"

#define GROUP_SIZE (DOWN * ACROSS)
#define TILE_M (DOWN * ITEM_ROWS)
#define TILE_N (ACROSS * ITEM_KEYS)
#define PADDED_VALUE_SIZE ROUND_UP(VALUE_SIZE, ACROSS* RUN)
#define ITEM_RUNS (PADDED_VALUE_SIZE / (ACROSS * RUN))

// Rows in local memory are padded by one float4, which spreads them over the banks.
#define CHUNK_PITCH (CHUNK_DEPTH + 4)
#define WEIGHT_PITCH (TILE_N + 4)
#define QK_FLOATS ((TILE_M + TILE_N) * CHUNK_PITCH)
#define V_FLOATS (CHUNK_KEYS * PADDED_VALUE_SIZE)

#define FOR_EACH_ROW(i) UNROLL for (int i = 0; i < ITEM_ROWS; i++)
#define FOR_EACH_KEY(j) UNROLL for (int j = 0; j < ITEM_KEYS; j++)
#define FOR_EACH_RUN(c) UNROLL for (int c = 0; c < ITEM_RUNS; c++)

typedef VECTOR(float, RUN) run_t;

INLINE int item_row(int i) { return (int)get_local_id(0) / ACROSS + i * DOWN; }
INLINE int item_column(int j) { return (int)get_local_id(0) % ACROSS + j * ACROSS; }
INLINE float4 load_four(local const float* from) { return *(local const float4*)from; }

// Four neighbouring elements of a row, with zeros from number `valid` on. With ALIGNED_ROWS, that
// is all four or none.
INLINE float4 read_four(global const element_t* from, index_t stride, int valid) {
  float values[4] = {0};
  if (ALIGNED_ROWS && valid > 0) {
    PACKET(element_t, 4, QUAD_BYTES) packet;
    LOAD_PACKET(QUAD_BYTES, packet, from);
    UNROLL for (int i = 0; i < 4; i++) { values[i] = WIDEN(IN, packet.lanes[i]); }
  }
  UNROLL for (int i = 0; i < 4; i++) {
    if (!ALIGNED_ROWS && i < valid) values[i] = WIDEN(IN, from[i * stride]);
  }
  return (float4)(values[0], values[1], values[2], values[3]);
}

// Copies `lines` x `width` elements of k or v, with zeros beyond `valid_lines` and `valid_width`.
INLINE void stage_chunk(local float* to, int pitch, int lines, int width,
                        global const element_t* from, const Strides* strides, index_t valid_lines,
                        int valid_width) {
#pragma unroll 8
  for (int first = 0; first < lines * width; first += 4 * GROUP_SIZE) {
    const uint element = first + 4 * (uint)get_local_id(0);
    const int line = element / width;
    const int column = element % width;
    if (lines * width % (4 * GROUP_SIZE) != 0 && line >= lines) break;
    const index_t stride = ALIGNED_ROWS ? 1 : strides->column;
    *(local float4*)(to + line * pitch + column) =
        read_four(from + line * strides->row + column * stride, stride,
                  line < valid_lines ? valid_width - column : 0);
  }
}

INLINE void stage_queries(local float* to, global const element_t* q, local const Row* rows,
                          index_t stride, int depth) {
#pragma unroll 8
  for (int first = 0; first < TILE_M * CHUNK_DEPTH; first += 4 * GROUP_SIZE) {
    const uint element = first + 4 * (uint)get_local_id(0);
    const int row = element / CHUNK_DEPTH;
    const int column = element % CHUNK_DEPTH;
    if (TILE_M * CHUNK_DEPTH % (4 * GROUP_SIZE) != 0 && row >= TILE_M) break;
    *(local float4*)(to + row * CHUNK_PITCH + column) =
        read_four(q + rows[row].q + (depth + column) * stride, stride, HEAD_SIZE - depth - column);
  }
}

INLINE void multiply_keys(float scores[ITEM_ROWS][ITEM_KEYS], local const float* queries,
                          local const float* keys) {
#pragma unroll 2
  for (int depth = 0; depth < CHUNK_DEPTH; depth += 4) {
    float4 key[ITEM_KEYS];
    FOR_EACH_KEY(j) { key[j] = load_four(keys + item_column(j) * CHUNK_PITCH + depth); }
    FOR_EACH_ROW(i) {
      const float4 query = load_four(queries + item_row(i) * CHUNK_PITCH + depth);
      FOR_EACH_KEY(j) {
        scores[i][j] += query.x * key[j].x;
        scores[i][j] += query.y * key[j].y;
        scores[i][j] += query.z * key[j].z;
        scores[i][j] += query.w * key[j].w;
      }
    }
  }
}

INLINE void multiply_values(run_t sums[ITEM_ROWS][ITEM_RUNS], local const float* weights,
                            local const run_t* values) {
  const int pitch = PADDED_VALUE_SIZE / RUN;
#pragma unroll 2
  for (int key = 0; key < CHUNK_KEYS; key += 4) {
    float4 weight[ITEM_ROWS];
    FOR_EACH_ROW(i) { weight[i] = load_four(weights + item_row(i) * WEIGHT_PITCH + key); }
    FOR_EACH_RUN(c) {
      local const run_t* from = values + key * pitch + item_column(c);
      const run_t value[4] = {from[0], from[pitch], from[2 * pitch], from[3 * pitch]};
      FOR_EACH_ROW(i) {
        sums[i][c] += weight[i].x * value[0];
        sums[i][c] += weight[i].y * value[1];
        sums[i][c] += weight[i].z * value[2];
        sums[i][c] += weight[i].w * value[3];
      }
    }
  }
}

// Scales and masks one row's scores, and returns the greatest.
INLINE float mask_row(float* scores, Row row, index_t first_key, float scale,
                      global const mask_t* mask, index_t mask_stride) {
  float maximum = LEAST_SCORE;
  FOR_EACH_KEY(j) {
    const index_t key = first_key + item_column(j);
    const bool visible = key < row.visible_end;
    const float bias = MASK ? mask_bias(mask[row.mask + (visible ? key : 0) * mask_stride]) : 0.0f;
    const float score = fma(scores[j], scale, bias);
    scores[j] = visible ? score : -INFINITY;
    maximum = fmax(maximum, scores[j]);
  }
  return maximum;
}

GROUP_SIZE_IS(GROUP_SIZE)
kernel void attention_tiled(ATTENTION_INPUTS, global result_t* results, const TaskGrid grid,
                            float scale) {
  local float chunk[QK_FLOATS > V_FLOATS ? QK_FLOATS : V_FLOATS] __attribute__((aligned(16)));
  local float weights[TILE_M * WEIGHT_PITCH] __attribute__((aligned(16)));
  local float exchange[TILE_M][ACROSS] __attribute__((aligned(16)));
  local Row rows[TILE_M];
  const Task task = task_of_group(get_group_id(0), &geometry, &grid, counts, TILE_M, TILE_N);
  for (int row = get_local_id(0); row < TILE_M; row += GROUP_SIZE) {
    rows[row] = locate_row(&geometry, &grid, &task, row);
  }

  run_t sums[ITEM_ROWS][ITEM_RUNS];
  float maxima[ITEM_ROWS];
  float totals[ITEM_ROWS];  // Of this work-item's keys alone.
  FOR_EACH_ROW(i) {
    maxima[i] = LEAST_SCORE;
    totals[i] = 0;
    FOR_EACH_RUN(c) { sums[i][c] = 0; }
  }

  for (index_t key = task.first_key; key < task.end_key; key += TILE_N) {
    float scores[ITEM_ROWS][ITEM_KEYS] = {{0}};
#pragma unroll 1
    for (int depth = 0; depth < HEAD_SIZE; depth += CHUNK_DEPTH) {
      local float* keys = chunk + TILE_M * CHUNK_PITCH;
      barrier(CLK_LOCAL_MEM_FENCE);
      stage_queries(chunk, q, rows, geometry.q.column, depth);
      stage_chunk(keys, CHUNK_PITCH, TILE_N, CHUNK_DEPTH,
                  k + task.at.k + key * geometry.k.row + depth * geometry.k.column, &geometry.k,
                  task.end_key - key, HEAD_SIZE - depth);
      barrier(CLK_LOCAL_MEM_FENCE);
      multiply_keys(scores, chunk, keys);
    }
    FOR_EACH_ROW(i) {
      exchange[item_row(i)][item_column(0)] =
          mask_row(scores[i], rows[item_row(i)], key, scale, mask, geometry.mask.column);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH_ROW(i) {
      float4 greatest = maxima[i];
      UNROLL for (int other = 0; other < ACROSS; other += 4) {
        greatest = fmax(greatest, load_four(&exchange[item_row(i)][other]));
      }
      const float maximum = fmax(fmax(greatest.x, greatest.y), fmax(greatest.z, greatest.w));
      const float correction = exp2((maxima[i] - maximum) * M_LOG2E_F);
      maxima[i] = maximum;
      totals[i] *= correction;
      FOR_EACH_RUN(c) { sums[i][c] *= correction; }
      FOR_EACH_KEY(j) {
        const float weight = exp2((scores[i][j] - maximum) * M_LOG2E_F);
        totals[i] += weight;
        weights[item_row(i) * WEIGHT_PITCH + item_column(j)] = weight;
      }
    }

#pragma unroll 1
    for (int first = 0; first < TILE_N; first += CHUNK_KEYS) {
      stage_chunk(chunk, PADDED_VALUE_SIZE, CHUNK_KEYS, PADDED_VALUE_SIZE,
                  v + task.at.v + (key + first) * geometry.v.row, &geometry.v,
                  task.end_key - key - first, VALUE_SIZE);
      barrier(CLK_LOCAL_MEM_FENCE);
      multiply_values(sums, weights + first, (local const run_t*)chunk);
      barrier(CLK_LOCAL_MEM_FENCE);
    }
  }

  FOR_EACH_ROW(i) { exchange[item_row(i)][item_column(0)] = totals[i]; }
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_EACH_ROW(i) {
    if (item_row(i) >= task.rows) continue;
    float total = 0;
    for (int other = 0; other < ACROSS; other++) {
      total += exchange[item_row(i)][other];
    }
    global result_t* to = results + rows[item_row(i)].result;
    if (item_column(0) == 0) store_statistics(to, maxima[i], total);
    FOR_EACH_RUN(c) {
      const run_t run = sums[i][c];
      UNROLL for (int lane = 0; lane < RUN; lane++) {
        const int column = item_column(c) * RUN + lane;
        const float sum = ((const float*)&run)[lane];
        if (column < VALUE_SIZE) store_column(to, column, sum, normalizer(total));
      }
    }
  }
}
