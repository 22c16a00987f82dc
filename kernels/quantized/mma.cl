// The product with quantized weights by mma.sync. cp.async brings the activations too.
#include "kernels/quantized/unpacking.cl"

#define LINES_AT_ONCE (TEAM_SIZE * 16 / LINE_BYTES)
#define ROW_COPIES ((TASK_ROWS + LINES_AT_ONCE - 1) / LINES_AT_ONCE)
#define STEPS_AHEAD (STAGES - 1)

// The rows of the activations that a work-item copies from.
typedef struct {
  global const in_t* data;
  index_t starts[ROW_COPIES];  // Negative past the last row.
} Rows;

INLINE uint copied_line(int copy) { return copy * LINES_AT_ONCE + team_item() / 8; }

INLINE Rows own_rows(global const in_t* data, const Operand* a, const TaskGrid* grid,
                     const Task* task) {
  Rows rows = {.data = data};
#pragma unroll
  for (int i = 0; i < ROW_COPIES; i++) {
    const index_t row = task->row + (int)copied_line(i);
    rows.starts[i] = row < grid->rows ? row_start(a, row) : -1;
  }
  return rows;
}

// Starts a step's copies. Nobody takes the sums of rows past the last, so a task of few rows saves
// their copies. A tall one is faster without the branch.
INLINE void copy_step(const Rows* rows, Copier* copier, const Weights* weights, uint stage) {
  const index_t along = copier->depth + (int)team_item() % 8 * 8;
  const int bytes = 2 * clamp(copier->end - along, (index_t)0, (index_t)8);
#pragma unroll
  for (int i = 0; i < ROW_COPIES; i++) {
    const uint line = copied_line(i);
    const bool inside = rows->starts[i] >= 0;
    if (TASK_ROWS <= 16 && !inside) continue;
    if (TASK_ROWS % LINES_AT_ONCE != 0 && line >= TASK_ROWS) continue;
    const uint byte = team_item() % 8 * 16 ^ line_key(line, false, LINE_BYTES);
    start_copy(stage + team_part() + line * LINE_BYTES + byte,
               rows->data + (rows->starts[i] + along), TASK_ROWS <= 16 || inside ? bytes : 0);
  }
  copy_weights(copier, weights, stage);
}

// With 8 rows, load_block also reads the 8 lines after them, whose values are not used.
INLINE void multiply_step(LaneSums* sums, local const uchar* stage) {
#pragma unroll
  for (int slice = 0; slice < TEAM_DEPTH / SLICE_DEPTH; slice++) {
    block_t blocks[2];
    unpack_slice(stage + warp_part(), slice, blocks);
    block_t x;
#pragma unroll
    for (int j = 0; j < TASK_ROWS / 8; j++) {
      if (j % 2 == 0) x = load_block(RIGHT, stage + team_part(), false, LINE_BYTES, 8 * j, slice);
#pragma unroll
      for (int b = 0; b < 2; b++) {
        float* d = sums->blocks[b] + 4 * j;
        const sums_t sum = multiply_block((sums_t)(d[0], d[1], d[2], d[3]), blocks[b], x, j % 2);
        d[0] = sum.x, d[1] = sum.y, d[2] = sum.z, d[3] = sum.w;
      }
    }
  }
}

INLINE void sync_team(void) {
#if TEAM_WARPS == 1
  sync_warp();
#else
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

INLINE void multiply_task(LaneSums* sums, local const uchar* ring, const Rows* rows, Copier copier,
                          const Weights* weights, index_t steps) {
#pragma unroll 1
  for (int stage = 0; stage < STEPS_AHEAD; stage++) {
    copy_step(rows, &copier, weights, local_address(ring) + stage * STAGE_BYTES);
  }
  uint reading = 0;
  uint filling = STEPS_AHEAD * STAGE_BYTES;
#pragma unroll 1
  for (index_t step = 0; step < steps; step++) {
    AWAIT_COPIES(STEPS_AHEAD - 1);
    sync_team();
    copy_step(rows, &copier, weights, local_address(ring) + filling);
    multiply_step(sums, ring + reading);
    reading = reading == (STAGES - 1) * STAGE_BYTES ? 0 : reading + STAGE_BYTES;
    filling = filling == (STAGES - 1) * STAGE_BYTES ? 0 : filling + STAGE_BYTES;
  }
  AWAIT_COPIES(0);  // Local memory must outlive the copies.
}

GROUP_SIZE_IS(GROUP_SIZE)
kernel void quantized_mma(global const in_t* a_data, const Operand a, global const uchar* tensor,
                          const Weights weights, global out_t* c, const TaskGrid grid,
                          const Prefetch prefetch EPILOGUE_PARAMETERS) {
  prefetch_operand(tensor, &prefetch);
  const Epilogue epilogue = OPEN_EPILOGUE;
  local uchar ring[LOCAL_BYTES] __attribute__((aligned(128)));
  const Task task = own_task(&grid, TASK_ROWS, TEAM_WARPS * TILE_ROWS);
  const Rows rows = own_rows(a_data, &a, &grid, &task);
  const Copier copier = make_copier(tensor, &weights, &task);
  await_earlier_kernels();
  LaneSums sums = {0};
  multiply_task(&sums, ring, &rows, copier, &weights, task.steps);
  write_sums(&epilogue, &grid, &task, c, &sums, (local float4*)ring);
}
