// Matmul on the tensor cores of Ampere and later, with mma.sync.
//
// A group computes one task (tensor_core_tasks.cl). Its WARPS_M x WARPS_N warps each keep a WARP_M
// x WARP_N part of the tile in registers. All of them also copy: cp.async fills a ring of STAGES
// buffers in local memory, STAGES - 1 steps ahead, and pads ragged edges with zeros.
//
// A small tile has too few warps to keep a compute unit's loads in flight. So a group may have
// WARPS_K such *teams*, which each take SLICES slices of every step and add up their sums at the
// end. That splits k with no second launch.
#include "kernels/matmul/early_start.cl"
#include "kernels/matmul/mma_instruction.cl"
#include "kernels/matmul/tensor_core_tasks.cl"

#define TEAM_SIZE (32 * WARPS_M * WARPS_N)
#define GROUP_SIZE (TEAM_SIZE * WARPS_K)
#define STEP_BYTES (STEP_DEPTH * IN_BYTES)
#define A_BYTES (TILE_M * STEP_BYTES)
#define STAGE_BYTES ((TILE_M + TILE_N) * STEP_BYTES)
#define BLOCKS_M (WARP_M / 16)
#define BLOCKS_N (WARP_N / 16)
#define COPY_ELEMENTS (16 / IN_BYTES)  // In one cp.async.

// With two stages a step's copies are awaited at its end, so they must start at once.
#define COPY_PARTS (STAGES == 2 ? 1 : PRODUCTS)

INLINE uint team_id(void) { return (uint)get_local_id(0) / TEAM_SIZE % WARPS_K; }

// A work-item's part in copying one operand: the same 16 bytes of every few lines of each step.
typedef struct {
  bool outer_major;
  int lines;
  int line_bytes;
  uint own_line;
  uint own_byte;
  long line_stride;
  // Where its first copy of the next step starts, and how much of the task lies from there on.
  global const in_t* from;
  index_t lines_left;
  index_t elements_left;
} Copier;

INLINE Copier make_copier(global const in_t* data, const Operand* operand, bool outer_major,
                          int tile, index_t outer, const Task* task) {
  Copier copier = {.outer_major = outer_major,
                   .lines = outer_major ? STEP_DEPTH : tile,
                   .line_bytes = outer_major ? tile * IN_BYTES : STEP_BYTES,
                   .line_stride = outer_major ? operand->depth_stride : operand->outer_stride};
  copier.own_line = (uint)get_local_id(0) * 16 / copier.line_bytes;
  copier.own_byte = (uint)get_local_id(0) * 16 % copier.line_bytes;

  const index_t depth = task->first_step * STEP_DEPTH;
  const index_t end = min(depth + task->steps * STEP_DEPTH, operand->depth);
  const index_t line = (outer_major ? depth : outer) + (int)copier.own_line;
  const index_t along = (outer_major ? outer : depth) + (int)copier.own_byte / IN_BYTES;
  copier.from = data + matrix_start(operand, task->batch) + line * copier.line_stride + along;
  copier.lines_left = (outer_major ? end : operand->outer) - line;
  copier.elements_left = (outer_major ? operand->outer : end) - along;
  return copier;
}

// Starts one of `parts` shares of a step's copies. Steps past the task's last copy 0 bytes.
INLINE void copy_part(Copier* copier, uint to, int part, int parts) {
  const int lines_at_once = GROUP_SIZE * 16 / copier->line_bytes;
  const int copies = (copier->lines + lines_at_once - 1) / lines_at_once;
  const int bytes = clamp(copier->elements_left, (index_t)0, (index_t)COPY_ELEMENTS) * IN_BYTES;
#pragma unroll
  for (int i = 0; i < copies; i++) {
    const int skip = i * lines_at_once;
    const uint line = copier->own_line + skip;
    if (i * parts / copies != part) continue;
    if (copier->lines < lines_at_once && line >= copier->lines) continue;
    const uint key = line_key(line, copier->outer_major, copier->line_bytes);
    start_copy(to + line * copier->line_bytes + (copier->own_byte ^ key),
               copier->from + skip * copier->line_stride, skip < copier->lines_left ? bytes : 0);
  }
  if (part != parts - 1) return;
  if (copier->outer_major) {
    copier->from += STEP_DEPTH * copier->line_stride;
    copier->lines_left -= STEP_DEPTH;
  } else {
    copier->from += STEP_DEPTH;
    copier->elements_left -= STEP_DEPTH;
  }
}

// A warp's sums: [i][j] holds rows 16 * i + g and 16 * i + g + 8 of columns 8 * j + 2 * t and the
// next.
typedef struct {
  sums_t at[BLOCKS_M][2 * BLOCKS_N];
} WarpSums;

#define FOR_EACH_SUM(i, j)                             \
  _Pragma("unroll") for (int i = 0; i < BLOCKS_M; i++) \
      _Pragma("unroll") for (int j = 0; j < 2 * BLOCKS_N; j++)

INLINE void clear(WarpSums* sums) {
  FOR_EACH_SUM(i, j) { sums->at[i][j] = 0; }
}

// A warp's operands of one product.
typedef struct {
  block_t a[BLOCKS_M];
  block_t b[BLOCKS_N];
} Blocks;

INLINE void load_blocks(Blocks* blocks, local const uchar* stage, const Copier* a, const Copier* b,
                        uint row, uint column, int product) {
  const int first = team_id() * SLICES;
#pragma unroll
  for (int i = 0; i < BLOCKS_M; i++) {
    blocks->a[i] = load_block(LEFT, stage, A_OUTER_MAJOR, a->line_bytes, row + 16 * i,
                              first + a_slice(product));
  }
#pragma unroll
  for (int j = 0; j < BLOCKS_N; j++) {
    blocks->b[j] = load_block(RIGHT, stage + A_BYTES, B_OUTER_MAJOR, b->line_bytes, column + 16 * j,
                              first + b_slice(product));
  }
}

// `step_sums` is for SUMS_BY_STEP.
INLINE void multiply_blocks(WarpSums* sums, WarpSums* step_sums, const Blocks* blocks,
                            bool ends_step) {
  WarpSums* to = SUMS_BY_STEP ? step_sums : sums;
  FOR_EACH_SUM(i, j) {
    to->at[i][j] = multiply_block(to->at[i][j], blocks->a[i], blocks->b[j / 2], j % 2);
  }
  if (SUMS_BY_STEP && ends_step) {
    FOR_EACH_SUM(i, j) { sums->at[i][j] += step_sums->at[i][j]; }
    clear(step_sums);
  }
}

// Each product's blocks load while the product before it is multiplied, even across the barrier
// between two steps, and the copies are spread among the products.
INLINE void multiply_task(WarpSums* sums, local const uchar* ring, Copier a, Copier b,
                          index_t steps, uint row, uint column) {
#pragma unroll 1
  for (int stage = 0; stage < STAGES - 1; stage++) {
    copy_part(&a, local_address(ring) + stage * STAGE_BYTES, 0, 1);
    copy_part(&b, local_address(ring) + stage * STAGE_BYTES + A_BYTES, 0, 1);
    commit_copies();
  }
  WarpSums step_sums;
  clear(&step_sums);
  Blocks blocks[2] = {0};  // The first multiplication is of zeros.
  uint reading = 0;
  uint filling = (STAGES - 1) * STAGE_BYTES;
#pragma unroll 1
  for (index_t step = 0; step < steps; step++) {
    AWAIT_COPIES(STAGES - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int product = 0; product < PRODUCTS; product++) {
      load_blocks(&blocks[product % 2], ring + reading, &a, &b, row, column, product);
      copy_part(&a, local_address(ring) + filling, product, COPY_PARTS);
      copy_part(&b, local_address(ring) + filling + A_BYTES, product, COPY_PARTS);
      multiply_blocks(sums, &step_sums, &blocks[1 - product % 2], product == 0);
    }
    commit_copies();
    filling = reading;
    reading = reading + STAGE_BYTES == STAGES * STAGE_BYTES ? 0 : reading + STAGE_BYTES;
  }
  multiply_blocks(sums, &step_sums, &blocks[1], true);
  AWAIT_COPIES(0);  // Local memory must outlive the copies.
}

// Adds the other teams' sums to the first team's, in order.
INLINE void add_teams(WarpSums* sums, local sums_t* shared) {
  const int team_sums = 2 * BLOCKS_M * BLOCKS_N * TEAM_SIZE;
  local sums_t* own = shared + (uint)get_local_id(0) % TEAM_SIZE;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (team_id() > 0) {
    local sums_t* to = own + (team_id() - 1) * team_sums;
    FOR_EACH_SUM(i, j) { to[(2 * BLOCKS_N * i + j) * TEAM_SIZE] = sums->at[i][j]; }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (team_id() > 0) return;
#pragma unroll
  for (int other = 0; other < WARPS_K - 1; other++) {
    local const sums_t* from = own + other * team_sums;
    FOR_EACH_SUM(i, j) { sums->at[i][j] += from[(2 * BLOCKS_N * i + j) * TEAM_SIZE]; }
  }
}

// Writes two neighbours from an even column on.
INLINE void store_pair(global out_t* matrix, index_t m, index_t n, index_t row, index_t column,
                       acc_t first, acc_t second) {
  if (row >= m || column >= n) return;
  global out_t* to = matrix + row * n + column;
  if (n % 2 == 0) {
    *(global VECTOR(STORED(OUT), 2)*)to =
        (VECTOR(STORED(OUT), 2))(to_output(first), to_output(second));
  } else {
    to[0] = to_output(first);
    if (column + 1 < n) to[1] = to_output(second);
  }
}

#if EPILOGUE
// `row` and `column` are those of the lane's first sum. It takes one row at a time, whose loads all
// start before the first of them is needed. As in tiled.cl, the loop is not unrolled, and each trip
// moves the remaining rows up.
INLINE void finish_sums(const Epilogue* epilogue, WarpSums* sums, index_t row, index_t end_row,
                        index_t column) {
#pragma unroll 1
  for (end_row = min(end_row, row + WARP_M); row < end_row; row += 8) {
    InputRuns inputs[2 * BLOCKS_N];
#pragma unroll
    for (int j = 0; j < 2 * BLOCKS_N; j++) {
      inputs[j] = load_run(epilogue, row, column + 8 * j, 1);
    }
#pragma unroll
    for (int j = 0; j < 2 * BLOCKS_N; j++) {
      if (column + 8 * j >= epilogue->shape.columns) continue;
      const out_t products[] = {to_output(sums->at[0][j].x), to_output(sums->at[0][j].y)};
      finish_run(epilogue, row, column + 8 * j, 1, products, inputs[j]);
    }
    FOR_EACH_SUM(i, j) {
      sums->at[i][j] = (sums_t)(sums->at[i][j].hi, sums->at[i + 1 < BLOCKS_M ? i + 1 : i][j].lo);
    }
  }
}
#endif

GROUP_SIZE_IS(GROUP_SIZE)
kernel void matmul_mma(global const in_t* a_data, const Operand a, global const in_t* b_data,
                       const Operand b, global out_t* c, const Schedule schedule,
                       const Prefetch prefetch EPILOGUE_PARAMETERS) {
  prefetch_operand(b_data, &prefetch);
  local uchar ring[LOCAL_BYTES] __attribute__((aligned(128)));
  const Task task = task_at(&schedule, get_group_id(0));
  const uint warp = (uint)get_local_id(0) % TEAM_SIZE / 32;
  const uint row = warp / WARPS_N * WARP_M;
  const uint column = warp % WARPS_N * WARP_N;

  const Copier a_copier = make_copier(a_data, &a, A_OUTER_MAJOR, TILE_M, task.row, &task);
  const Copier b_copier = make_copier(b_data, &b, B_OUTER_MAJOR, TILE_N, task.column, &task);
  await_earlier_kernels();

  WarpSums sums;
  clear(&sums);
  multiply_task(&sums, ring, a_copier, b_copier, task.steps, row, column);
  if (WARPS_K > 1) add_teams(&sums, (local sums_t*)ring);
  if (team_id() > 0) return;

#if EPILOGUE
  const Epilogue epilogue = OPEN_EPILOGUE;
  finish_sums(&epilogue, &sums, task.result * a.outer + task.row + row + lane_id() / 4,
              (task.result + 1) * a.outer, task.column + column + lane_id() % 4 * 2);
#else
  global out_t* result = c + task.result * a.outer * b.outer;
  FOR_EACH_SUM(i, j) {
    const index_t sum_row = task.row + row + 16 * i + lane_id() / 4;
    const index_t sum_column = task.column + column + 8 * j + lane_id() % 4 * 2;
    const sums_t sum = sums.at[i][j];
    store_pair(result, a.outer, b.outer, sum_row, sum_column, sum.x, sum.y);
    store_pair(result, a.outer, b.outer, sum_row + 8, sum_column, sum.z, sum.w);
  }
#endif
}
