// Attention on the tensor cores of Ampere and later, with mma.sync.
//
// A group takes one task (tasks.cl). Each warp keeps WARP_M rows of q and of the result in
// registers. All warps copy: cp.async fills a ring of STAGES buffers with keys and values, and
// writes zeros for those past the task's end, which are never read.
//
// When decoding there are too few rows for several warps. So a group may have TEAMS *teams* of
// WARPS_M warps, which each take TILE_N keys of every step and merge their results at the end.
#include "kernels/attention/fragments.cl"
#include "kernels/attention/tasks.cl"
#include "kernels/matmul/mma_instruction.cl"

#define TEAM_SIZE (32 * WARPS_M)
#define GROUP_SIZE (TEAM_SIZE * TEAMS)
#define BLOCKS (WARP_M / 16)
#define STEP_KEYS (TEAMS * TILE_N)
#define HEAD_SLICES (PADDED_HEAD_SIZE / 16)

// KEY_BYTES and VALUE_BYTES, the pitches of a stage's rows, are powers of two.
#define VALUES_AT (STEP_KEYS * KEY_BYTES)
#define STAGE_BYTES (STEP_KEYS * (KEY_BYTES + VALUE_BYTES))

#define FOR_EACH_ROW_BLOCK(b) UNROLL for (int b = 0; b < BLOCKS; b++)

// A warp's state for 16 of its rows.
typedef struct {
  block_t queries[HEAD_SLICES];
  float sums[SUMS];
  Softmax softmax;
  Visibility visibility;
} RowBlock;

// Starts to copy one step's rows of k or v, each of `size` elements, of which `valid_rows` exist.
INLINE void copy_step(uint to, int pitch, int size, global const element_t* from, index_t stride,
                      index_t valid_rows) {
  const int rows_at_once = GROUP_SIZE * 16 / pitch;
  const uint own_row = (uint)get_local_id(0) * 16 / pitch;
  const uint own_byte = (uint)get_local_id(0) * 16 % pitch;
  if (2 * ROUND_UP(size, 16) < pitch && own_byte >= 2 * ROUND_UP(size, 16)) return;
  const int bytes = 2 * size >= pitch || own_byte < 2 * size ? 16 : 0;
  from += (long)own_row * stride + own_byte / 2;
  UNROLL for (int skip = 0; skip < STEP_KEYS; skip += rows_at_once) {
    const uint row = own_row + skip;
    if (STEP_KEYS % rows_at_once != 0 && row >= STEP_KEYS) break;
    PTX("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(
            to + row * pitch + (own_byte ^ line_key(row, false, pitch))),
        "l"((ulong)(from + (long)skip * stride)), "r"((int)row < valid_rows ? bytes : 0)
        : "memory");
  }
}

INLINE void fill_stage(uint stage, global const element_t* k, global const element_t* v,
                       const Geometry* geometry, const Task* task, index_t key) {
  if (key < task->end_key) {
    copy_step(stage, KEY_BYTES, HEAD_SIZE, k + task->at.k + key * geometry->k.row, geometry->k.row,
              task->end_key - key);
    copy_step(stage + VALUES_AT, VALUE_BYTES, VALUE_SIZE, v + task->at.v + key * geometry->v.row,
              geometry->v.row, task->end_key - key);
  }
  PTX("cp.async.commit_group;" ::: "memory");
}

// Rows of q are padded with zeros to a multiple of 8 elements.
INLINE void load_queries(block_t* queries, global const element_t* upper_row,
                         global const element_t* lower_row) {
  global const uint* upper = (global const uint*)upper_row + lane_id() % 4;
  global const uint* lower = (global const uint*)lower_row + lane_id() % 4;
  UNROLL for (int slice = 0; slice < HEAD_SLICES; slice++) {
    const bool whole = 16 * slice + 8 < HEAD_SIZE;
    queries[slice] = (block_t)(upper[8 * slice], lower[8 * slice], whole ? upper[8 * slice + 4] : 0,
                               whole ? lower[8 * slice + 4] : 0);
  }
}

// Adds the product of two 16 x 16 blocks to eight accumulators.
INLINE void multiply_into(float* sums, block_t left, block_t right) {
  UNROLL for (int side = 0; side < 2; side++) {
    float* to = sums + 4 * side;
    const sums_t sum = multiply_block((sums_t)(to[0], to[1], to[2], to[3]), left, right, side);
    to[0] = sum.x;
    to[1] = sum.y;
    to[2] = sum.z;
    to[3] = sum.w;
  }
}

INLINE void attend_to_tile(RowBlock* blocks, local const uchar* keys, local const uchar* values,
                           index_t first_key, float scale) {
  const MaskSample sample = sample_mask(&blocks[0].visibility, first_key);
  float scores[BLOCKS][SCORES] = {{0}};
  UNROLL for (int slice = 0; slice < HEAD_SLICES; slice++) {
    UNROLL for (int key = 0; key < TILE_N; key += 16) {
      const block_t right = load_block(RIGHT, keys, false, KEY_BYTES, key, slice);
      FOR_EACH_ROW_BLOCK(b) { multiply_into(scores[b] + key / 2, blocks[b].queries[slice], right); }
    }
  }
  uint weights[BLOCKS][SCORES / 2];
  FOR_EACH_ROW_BLOCK(b) {
    float corrections[2];
    const float factor = mask_scores(scores[b], &blocks[b].visibility, sample, first_key, 0, scale);
    exponentiate(scores[b], factor, &blocks[b].softmax, corrections);
    correct_sums(blocks[b].sums, corrections);
    round_weights(weights[b], scores[b]);
  }
  UNROLL for (int slice = 0; slice < TILE_N / 16; slice++) {
    UNROLL for (int column = 0; column < PADDED_VALUE_SIZE; column += 16) {
      const block_t right = load_block(RIGHT, values, true, VALUE_BYTES, column, slice);
      FOR_EACH_ROW_BLOCK(b) {
        const uint* words = weights[b] + 4 * slice;
        multiply_into(blocks[b].sums + column / 2,
                      (block_t)(words[0], words[1], words[2], words[3]), right);
      }
    }
  }
}

// Merges the other teams' results into the first team's, in order.
INLINE void merge_teams(RowBlock* block, local float4* shared, int team) {
  const int team_quads = (SUMS / 4 + 1) * TEAM_SIZE;
  local float4* own = shared + (uint)get_local_id(0) % TEAM_SIZE;
  Softmax* softmax = &block->softmax;
  float* sums = block->sums;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (team > 0) {
    local float4* to = own + (team - 1) * team_quads;
    to[0] =
        (float4)(softmax->maxima[0], softmax->maxima[1], softmax->totals[0], softmax->totals[1]);
    FOR_EACH_BLOCK(j, PADDED_VALUE_SIZE) {
      to[(j + 1) * TEAM_SIZE] =
          (float4)(sums[4 * j], sums[4 * j + 1], sums[4 * j + 2], sums[4 * j + 3]);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (team > 0) return;

  float2 maxima = (float2)(softmax->maxima[0], softmax->maxima[1]);
  UNROLL for (int other = 0; other < TEAMS - 1; other++) {
    maxima = fmax(maxima, own[other * team_quads].xy);
  }
  const float corrections[2] = {fast_exp(softmax->maxima[0] - maxima.x),
                                fast_exp(softmax->maxima[1] - maxima.y)};
  correct_sums(sums, corrections);
  FOR_EACH_HALF(h) {
    softmax->maxima[h] = h == 0 ? maxima.x : maxima.y;
    softmax->totals[h] *= corrections[h];
  }
#pragma unroll 1
  for (local const float4* from = own; from < own + (TEAMS - 1) * team_quads; from += team_quads) {
    const float4 statistics = from[0];
    const float upper = fast_exp(statistics.x - maxima.x);
    const float lower = fast_exp(statistics.y - maxima.y);
    softmax->totals[0] += statistics.z * upper;
    softmax->totals[1] += statistics.w * lower;
    FOR_EACH_BLOCK(j, PADDED_VALUE_SIZE) {
      const float4 quad = from[(j + 1) * TEAM_SIZE];
      sums[4 * j] += quad.x * upper;
      sums[4 * j + 1] += quad.y * upper;
      sums[4 * j + 2] += quad.z * lower;
      sums[4 * j + 3] += quad.w * lower;
    }
  }
}

INLINE void store_result(global result_t* to, bool exists, const RowBlock* block, int h) {
  const float total = row_total(&block->softmax, h);
#if SPLIT_KEYS
  if (!exists) return;
  if (lane_id() % 4 == 0) store_statistics(to, block->softmax.maxima[h], total);
  FOR_EACH_BLOCK(j, PADDED_VALUE_SIZE) {
    const int column = 8 * j + lane_id() % 4 * 2;
    const float* pair = block->sums + 4 * j + 2 * h;
    if (column < VALUE_SIZE) *(global float2*)(to + column) = (float2)(pair[0], pair[1]);
  }
#else
  store_row(to, exists, block->sums, h, total);
#endif
}

GROUP_SIZE_IS(GROUP_SIZE)
kernel void attention_mma(ATTENTION_INPUTS, global result_t* results, const TaskGrid grid,
                          float scale) {
  local uchar ring[LOCAL_BYTES] __attribute__((aligned(128)));
  const Task task =
      task_of_group(get_group_id(0), &geometry, &grid, counts, WARPS_M * WARP_M, STEP_KEYS);
#pragma unroll 1
  for (int stage = 0; stage < STAGES - 1; stage++) {
    fill_stage(local_address(ring) + stage * STAGE_BYTES, k, v, &geometry, &task,
               task.first_key + stage * STEP_KEYS);
  }

  const int team = warp_id() / WARPS_M % TEAMS;
  const int warp_row = warp_id() % WARPS_M * WARP_M;
  const int own_row = warp_row + lane_id() / 4;
  RowBlock blocks[BLOCKS];
  FOR_EACH_ROW_BLOCK(b) {
    const Row upper = locate_row(&geometry, &grid, &task, own_row + 16 * b);
    const Row lower = locate_row(&geometry, &grid, &task, own_row + 16 * b + 8);
    const Visibility visibility = {
        .mask_rows = {mask + upper.mask, mask + lower.mask},
        .mask_stride = geometry.mask.column,
        .ends = {upper.visible_end, lower.visible_end},
        .common_end = locate_row(&geometry, &grid, &task, warp_row + 16 * b).visible_end,
        .count = task.count};
    load_queries(blocks[b].queries, q + upper.q, q + lower.q);
    blocks[b].visibility = visibility;
    blocks[b].softmax = fresh_softmax();
    UNROLL for (int i = 0; i < SUMS; i++) { blocks[b].sums[i] = 0; }
  }
  const index_t warp_end =
      warp_row < task.rows ? locate_row(&geometry, &grid, &task, warp_row + WARP_M - 1).visible_end
                           : 0;

  uint reading = 0;
  uint filling = (STAGES - 1) * STAGE_BYTES;
#pragma unroll 1
  for (index_t key = task.first_key; key < task.end_key; key += STEP_KEYS) {
    PTX("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
    fill_stage(local_address(ring) + filling, k, v, &geometry, &task,
               key + (STAGES - 1) * STEP_KEYS);
    if (key + team * TILE_N < warp_end) {
      attend_to_tile(blocks, ring + reading + team * TILE_N * KEY_BYTES,
                     ring + reading + VALUES_AT + team * TILE_N * VALUE_BYTES, key + team * TILE_N,
                     scale);
    }
    filling = reading;
    reading = reading + STAGE_BYTES == STAGES * STAGE_BYTES ? 0 : reading + STAGE_BYTES;
  }

  FOR_EACH_ROW_BLOCK(b) {
    if (TEAMS > 1) merge_teams(&blocks[b], (local float4*)ring, team);
    if (team > 0) continue;
    FOR_EACH_HALF(h) {
      const int row = own_row + 16 * b + 8 * h;
      store_result(results + locate_row(&geometry, &grid, &task, row).result, row < task.rows,
                   &blocks[b], h);
    }
  }
}
