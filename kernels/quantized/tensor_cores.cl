// The product with quantized weights on NVIDIA's tensor cores, by mma.sync or, if WGMMA, by wgmma.
//
// Both instructions take their left operand from registers, so the roles are swapped: a warp
// unpacks one tile of weights as two blocks of 16 rows, and the TASK_ROWS rows of activations are
// the instruction's columns. A single row then wastes 7 columns of 8, rather than 15 rows of 16.
// With lane = 4 * g + t, a lane unpacks line t of the tile's rows 4 * g to 4 * g + 3, which is one
// load of 16 bytes, and ends with four neighbouring columns of the output.
//
// A *team* of TEAM_WARPS warps shares the activations. A group has TEAMS of them, which each take
// TEAM_DEPTH of every step and add up their sums at the end. cp.async fills a ring of STAGES
// buffers. Each holds every team's activations, and then every warp's codes and scales.
#define TILE_N TASK_ROWS
#include "kernels/matmul/mma_instruction.cl"
#include "kernels/quantized/pairs.cl"
#include "kernels/quantized/tasks.cl"
#if WGMMA
#include "kernels/matmul/wgmma_instruction.cl"
#endif

#define TEAM_SIZE (32 * TEAM_WARPS)
#define GROUP_SIZE (TEAM_SIZE * TEAMS)
#define TEAM_DEPTH 64
#define LINE_BYTES 128  // Of TEAM_DEPTH activations, and of a line of words.
#define LINES_AT_ONCE (TEAM_SIZE * 16 / LINE_BYTES)
#define ROW_COPIES ((TASK_ROWS + LINES_AT_ONCE - 1) / LINES_AT_ONCE)
#define WARP_BLOCKS (TEAM_DEPTH / BLOCK_DEPTH)

// A *run* is a part of TEAM_DEPTH that lies within one group.
#define RUN_DEPTH (TEAM_DEPTH / RUNS)
#define RUN_BYTES (2 * TILE_ROWS * (int)sizeof(scale_t))

#define TEAM_BYTES (TASK_ROWS * LINE_BYTES)
#define CODE_BYTES (WARP_BLOCKS * 4 * LINE_BYTES)
#define WARP_BYTES (CODE_BYTES + RUNS * RUN_BYTES)

// wgmma may still be reading the last step's stage when the next step starts.
#define STEPS_AHEAD (STAGES - 1 - WGMMA)

#define SLAB_SUMS (TASK_ROWS / 2)

// Element 4 * j + i of block b is for the weights' row 4 * g + 2 * b + i / 2, and the activations'
// row 8 * j + 2 * t + i % 2.
typedef struct {
  float blocks[2][SLAB_SUMS];
} LaneSums;

INLINE uint team_id(void) { return (uint)get_local_id(0) / TEAM_SIZE; }
INLINE uint team_item(void) { return (uint)get_local_id(0) % TEAM_SIZE; }

// Where the team's and the warp's parts are in a stage.
INLINE uint team_part(void) { return team_id() * TEAM_BYTES; }
INLINE uint warp_part(void) { return TEAMS * TEAM_BYTES + (uint)get_local_id(0) / 32 * WARP_BYTES; }

// Where the 16 bytes for four rows from 4 * g on are, in line t of a block. Eight lanes copy one
// line, which global memory wants, and eight read two places of all four. Neither meet in a bank.
INLINE uint code_place(uint t, uint g) { return t * LINE_BYTES + (g ^ 2 * t) * 16; }

// A work-item's part in the copies.
typedef struct {
  global const in_t* activations;
  index_t row_starts[ROW_COPIES];  // Negative past the last row.
  global const uchar* codes;
  global const uchar* scales;
  index_t depth;  // Of the team's part of the next step.
  index_t end;    // Of the task's range of k.
} Copier;

INLINE Copier make_copier(global const in_t* data, const Operand* a, global const uchar* tensor,
                          const Weights* weights, const TaskGrid* grid, const Task* task) {
  // Warps past the last tile read it again, for sums that nobody takes.
  const index_t tile_row = min(task->column + (int)(team_item() / 32 * TILE_ROWS),
                               (weights->rows - 1) / TILE_ROWS * TILE_ROWS);
  Copier copier = {
      .activations = data,
      .codes = (global const uchar*)words_of(tensor, weights, tile_row) + lane_id() * 16,
      .scales = (global const uchar*)scale_of(tensor, weights, tile_row, 0),
      .depth = (task->first_step * TEAMS + (int)team_id()) * TEAM_DEPTH,
      .end = min((task->first_step + task->steps) * TEAMS * TEAM_DEPTH, a->depth)};
#pragma unroll
  for (int i = 0; i < ROW_COPIES; i++) {
    const int line = i * LINES_AT_ONCE + (int)team_item() / 8;
    const index_t row = task->row + line;
    copier.row_starts[i] = line < TASK_ROWS && row < grid->rows ? row_start(a, row) : -1;
  }
  return copier;
}

// Starts a step's copies. Past the task's end they give zeros. Nobody takes the sums of rows
// past the last, so a task of few rows saves their copies. A tall one is faster without the branch.
INLINE void copy_step(Copier* copier, const Weights* weights, uint stage) {
  const index_t along = copier->depth + (int)team_item() % 8 * 8;
  const int bytes = 2 * clamp(copier->end - along, (index_t)0, (index_t)8);
#pragma unroll
  for (int i = 0; i < ROW_COPIES; i++) {
    const uint line = i * LINES_AT_ONCE + team_item() / 8;
    const bool inside = copier->row_starts[i] >= 0;
    if (TASK_ROWS <= 16 && !inside) continue;
    if (TASK_ROWS % LINES_AT_ONCE != 0 && line >= TASK_ROWS) continue;
    const uint byte = team_item() % 8 * 16 ^ line_key(line, false, LINE_BYTES);
    start_copy(stage + team_part() + line * LINE_BYTES + byte,
               copier->activations + (copier->row_starts[i] + along),
               TASK_ROWS <= 16 || inside ? bytes : 0);
  }
  const int weight_bytes = copier->depth < copier->end ? 16 : 0;
#pragma unroll
  for (int block = 0; block < WARP_BLOCKS; block++) {
    start_copy(
        stage + warp_part() + block * 4 * LINE_BYTES + code_place(lane_id() / 8, lane_id() % 8),
        copier->codes + copier->depth * (TILE_ROWS * BITS / 8) + block * 4 * LINE_BYTES,
        weight_bytes);
  }
#pragma unroll
  for (int first = 0; first < RUNS * RUN_BYTES; first += 32 * 16) {
    const int byte = first + lane_id() * 16;
    if (byte >= RUNS * RUN_BYTES) continue;
    const index_t group = group_of(weights, copier->depth + byte / RUN_BYTES * RUN_DEPTH);
    start_copy(stage + warp_part() + CODE_BYTES + byte,
               copier->scales + (group * RUN_BYTES + byte % RUN_BYTES), weight_bytes);
  }
  commit_copies();
  copier->depth += TEAMS * TEAM_DEPTH;
}

// A lane's share of one slice of its warp's two blocks.
INLINE void unpack_slice(local const uchar* own, int slice, block_t* blocks) {
  typedef VECTOR(STORED(SCALE), 4) scales_t;
  const int depth = slice * SLICE_DEPTH;
  const uint4 words = *(local const uint4*)(own + depth / BLOCK_DEPTH * 4 * LINE_BYTES +
                                            code_place(lane_id() % 4, lane_id() / 4));
  local const scales_t* run =
      (local const scales_t*)(own + CODE_BYTES + depth / RUN_DEPTH * RUN_BYTES);
  const scales_t scales = run[lane_id() / 4];
  const scales_t offsets = run[TILE_ROWS / 4 + lane_id() / 4];
#define PAIR(row, p) \
  unpack_pair(words.row, shift_of(depth + 8 * p), factor_of(scales.row), factor_of(offsets.row))
  blocks[0] = (block_t)(PAIR(x, 0), PAIR(y, 0), PAIR(x, 1), PAIR(y, 1));
  blocks[1] = (block_t)(PAIR(z, 0), PAIR(w, 0), PAIR(z, 1), PAIR(w, 1));
}

#if WGMMA
// Starts d += a * b, where the four warps' blocks are the slab.
INLINE void multiply_slab_from_registers(float* d, block_t a, ulong b) {
  PTX(SM90A "{ .reg .pred p; setp.eq.b32 p, 0, 0; " WGMMA_INTO_ACCUMULATORS
            ", {%[a0], %[a1], %[a2], %[a3]}, %[b], p, 1, 1, 0; }"
      : ACCUMULATOR_OPERANDS(d)
      : [a0] "r"(a.x), [a1] "r"(a.y), [a2] "r"(a.z), [a3] "r"(a.w), [b] "l"(b));
}

// Half a step is unpacked while the half before it is multiplied.
INLINE void multiply_step(LaneSums* sums, local const uchar* stage) {
#pragma unroll
  for (int first = 0; first < TEAM_DEPTH / SLICE_DEPTH; first += 2) {
    block_t blocks[2][2];
    unpack_slice(stage + warp_part(), first, blocks[0]);
    unpack_slice(stage + warp_part(), first + 1, blocks[1]);
    begin_products();
#pragma unroll
    for (int i = 0; i < 4; i++) {
      multiply_slab_from_registers(sums->blocks[i % 2], blocks[i / 2][i % 2],
                                   matrix_descriptor(local_address(stage) + team_part(),
                                                     (first + i / 2) * 32, LINE_BYTES, 0));
    }
    commit_products();
    AWAIT_PRODUCTS(1);
  }
}
#else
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
#endif

INLINE void sync_team(void) {
#if TEAM_WARPS == 1
  sync_warp();
#else
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

INLINE void multiply_task(LaneSums* sums, local const uchar* ring, Copier copier,
                          const Weights* weights, index_t steps) {
#pragma unroll 1
  for (int stage = 0; stage < STEPS_AHEAD; stage++) {
    copy_step(&copier, weights, local_address(ring) + stage * STAGE_BYTES);
  }
  uint reading = 0;
  uint filling = STEPS_AHEAD * STAGE_BYTES;
#pragma unroll 1
  for (index_t step = 0; step < steps; step++) {
    AWAIT_COPIES(STEPS_AHEAD - 1);
#if WGMMA
    fence_for_copies();
#endif
    sync_team();
    copy_step(&copier, weights, local_address(ring) + filling);
    multiply_step(sums, ring + reading);
    reading = reading == (STAGES - 1) * STAGE_BYTES ? 0 : reading + STAGE_BYTES;
    filling = filling == (STAGES - 1) * STAGE_BYTES ? 0 : filling + STAGE_BYTES;
  }
  AWAIT_COPIES(0);  // Local memory must outlive the copies.
#if WGMMA
  AWAIT_PRODUCTS(0);
  pin_slab(sums->blocks[0]);
  pin_slab(sums->blocks[1]);
#endif
}

// The lane's quads pass through local memory, GROUP_SIZE apart. That adds up the teams, in order,
// and lets the loop over the rows stay a loop, so that the epilogue appears once.
INLINE void write_sums(const Epilogue* epilogue, const TaskGrid* grid, const Task* task,
                       global out_t* c, const LaneSums* sums, local float4* shared) {
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int quad = 0; quad < TASK_ROWS / 4; quad++) {
    const int i = quad / 2 * 4 + quad % 2;
    shared[quad * GROUP_SIZE + get_local_id(0)] =
        (float4)(sums->blocks[0][i], sums->blocks[0][i + 2], sums->blocks[1][i],
                 sums->blocks[1][i + 2]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const index_t column = task->column + (int)(team_item() / 32 * TILE_ROWS + lane_id() / 4 * 4);
#pragma unroll 2
  for (int quad = team_id(); quad < TASK_ROWS / 4; quad += TEAMS) {
    float4 sum = 0;
#pragma unroll
    for (int team = 0; team < TEAMS; team++) {
      sum += shared[quad * GROUP_SIZE + team * TEAM_SIZE + team_item()];
    }
    const index_t row = task->row + quad / 2 * 8 + (int)lane_id() % 4 * 2 + quad % 2;
    write_quad(epilogue, grid, task, c, row, column, sum);
  }
}

GROUP_SIZE_IS(GROUP_SIZE)
kernel void quantized_tensor_cores(global const in_t* a_data, const Operand a,
                                   global const uchar* tensor, const Weights weights,
                                   global out_t* c, const TaskGrid grid,
                                   const Prefetch prefetch EPILOGUE_PARAMETERS) {
  prefetch_operand(tensor, &prefetch);
  const Epilogue epilogue = OPEN_EPILOGUE;
  local uchar storage[LOCAL_BYTES] __attribute__((aligned(16)));
  // wgmma's swizzle is one of absolute addresses, and has a period of 1024 bytes.
  local uchar* ring = storage + (-local_address(storage) & 1023);
  const Task task = own_task(&grid, TASK_ROWS, TEAM_WARPS * TILE_ROWS);
  const Copier copier = make_copier(a_data, &a, tensor, &weights, &grid, &task);
  await_earlier_kernels();
  LaneSums sums = {0};
  multiply_task(&sums, ring, copier, &weights, task.steps);
  write_sums(&epilogue, &grid, &task, c, &sums, (local float4*)ring);
}
