// What the two products with quantized weights on NVIDIA's tensor cores share: mma.cl and wgmma.cl.
//
// Both instructions take their left operand from registers, so the roles are swapped: a warp
// unpacks one tile of weights as two blocks of 16 rows, and the TASK_ROWS rows of activations are
// the instruction's columns. A single row then wastes 7 columns of 8, rather than 15 rows of 16.
// With lane = 4 * g + t, a lane unpacks line t of the tile's rows 4 * g to 4 * g + 3, which is one
// load of 16 bytes, and ends with four neighbouring columns of the output.
//
// A *team* of TEAM_WARPS warps shares the activations. A group has TEAMS of them, which each take
// TEAM_DEPTH of every step and add up their sums at the end. A ring has STAGES buffers. Each holds
// every team's activations, and then every warp's codes and scales, which that warp copies itself.
#include "kernels/matmul/mma_instruction.cl"
#include "kernels/quantized/pairs.cl"
#include "kernels/quantized/tasks.cl"

#define TEAM_SIZE (32 * TEAM_WARPS)
#define GROUP_SIZE (TEAM_SIZE * TEAMS)
#define TEAM_DEPTH 64
#define LINE_BYTES 128  // Of TEAM_DEPTH activations, and of a line of words.
#define WARP_BLOCKS (TEAM_DEPTH / BLOCK_DEPTH)

// A *run* is a part of TEAM_DEPTH that lies within one group.
#define RUN_DEPTH (TEAM_DEPTH / RUNS)
#define RUN_BYTES (2 * TILE_ROWS * (int)sizeof(scale_t))

#define TEAM_BYTES (TASK_ROWS * LINE_BYTES)
#define CODE_BYTES (WARP_BLOCKS * 4 * LINE_BYTES)
#define WARP_BYTES (CODE_BYTES + RUNS * RUN_BYTES)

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

// A work-item's part in the copies of the weights.
typedef struct {
  global const uchar* codes;
  global const uchar* scales;
  index_t depth;  // Of the team's part of the next step.
  index_t end;    // Of the task's range of k.
} Copier;

INLINE Copier make_copier(global const uchar* tensor, const Weights* weights, const Task* task) {
  // Warps past the last tile read it again, for sums that nobody takes.
  const index_t tile_row = min(task->column + (int)(team_item() / 32 * TILE_ROWS),
                               (weights->rows - 1) / TILE_ROWS * TILE_ROWS);
  const Copier copier = {
      .codes = (global const uchar*)words_of(tensor, weights, tile_row) + lane_id() * 16,
      .scales = (global const uchar*)scale_of(tensor, weights, tile_row, 0),
      .depth = (task->first_step * TEAMS + (int)team_id()) * TEAM_DEPTH,
      .end = min((task->first_step + task->steps) * TEAMS * TEAM_DEPTH, weights->columns)};
  return copier;
}

// Ends a step's group of copies with those of the weights. Past the task's end they give zeros.
INLINE void copy_weights(Copier* copier, const Weights* weights, uint stage) {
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
