// Matmul on Hopper's tensor cores, with operands loaded by TMA.
//
// The kernel is persistent: one group on each compute unit works through its share of the tasks
// (tensor_core_tasks.cl). Its warps are specialized, and communicate only through a ring of STAGES
// buffers in local memory:
//
//   producer    one lane; waits until a stage is `empty`, and has TMA load a step of A and B
//   consumers   CONSUMERS warpgroups of four warps, each with SLABS slabs of the tile; they wait
//               until the stage is `full`, multiply it, and release it
//
// The ring runs on from one task into the next, so a tile's first steps load while the last tile is
// being written. With HOLD_TILE the writing itself overlaps the next tile's multiplications, as an
// epilogue does (wgmma_epilogue.cl).
//
// A step is 128 bytes of k. An operand's part of a stage is one box of [outer][k] if it is
// depth-major, and otherwise boxes of [k][PANEL] side by side. TMA pads a ragged k with zeros.
#include "kernels/matmul/early_start.cl"
#include "kernels/matmul/wgmma_epilogue.cl"

#define STEP_BYTES 128
#define A_BYTES (TILE_M * STEP_BYTES)
#define STAGE_BYTES ((TILE_M + TILE_N) * STEP_BYTES)
#define A_PANEL SLAB_ROWS
#define CONSUMER_WARPS (4 * CONSUMERS)
#define ACCUMULATORS (SLABS * SLAB_ACCUMULATORS)

// Local memory, from a multiple of 1024 bytes, which is the period of the widest swizzle.
#define CHUNKS_AT (STAGES * STAGE_BYTES)
#define MAP_STAGING_AT (CHUNKS_AT + CONSUMER_WARPS * CHUNK_BUFFERS * CHUNK_BYTES)
#define FULL_AT (MAP_STAGING_AT + MAPS * MAP_BYTES)
#define EMPTY_AT (FULL_AT + 8 * STAGES)
#define LOCAL_BYTES (EMPTY_AT + 8 * STAGES + 1024)

// An edge map is for a depth-major operand's last tile, if that is not full: its box has fewer
// rows.
enum { MAP_A, MAP_B, MAP_C, MAP_A_EDGE, MAP_B_EDGE, MAPS };

// The producer's or a consumer's position in the ring.
typedef struct {
  uint base;
  uint stage;
  uint parity;    // Of the number of trips round the ring.
  uint patience;  // See await_phase.
} Ring;

INLINE uint stage_address(const Ring* ring) { return ring->base + ring->stage * STAGE_BYTES; }
INLINE uint full_barrier(const Ring* ring) { return ring->base + FULL_AT + 8 * ring->stage; }
INLINE uint empty_barrier(const Ring* ring) { return ring->base + EMPTY_AT + 8 * ring->stage; }

INLINE uint previous_empty_barrier(const Ring* ring) {
  return ring->base + EMPTY_AT + 8 * (ring->stage == 0 ? STAGES - 1 : ring->stage - 1);
}

INLINE void init_ring(const Ring* ring) {
#pragma unroll
  for (int stage = 0; stage < STAGES; stage++) {
    init_barrier(ring->base + FULL_AT + 8 * stage, 1);
    init_barrier(ring->base + EMPTY_AT + 8 * stage, CONSUMER_WARPS);
  }
  fence_for_copies();
}

INLINE void advance(Ring* ring) {
  if (++ring->stage == STAGES) {
    ring->stage = 0;
    ring->parity ^= 1;
  }
}

// One operand's part of a task's steps. It stops at the operand's last row: TMA takes longer to
// make a row of zeros than to load one, and such rows reach only outputs that nobody writes.
typedef struct {
  ulong map;
  int first;  // Along the outer axis.
  int rows;
  int matrix;
} Strip;

// The host has scaled the operands' batch strides so that matrix_start counts along axis 2.
INLINE Strip make_strip(ulong maps, int map, const Operand* operand, bool outer_major, int tile,
                        int panel, index_t first, index_t batch) {
  Strip strip = {.map = maps + map * MAP_BYTES,
                 .first = first,
                 .rows = min(operand->outer - first, (index_t)tile),
                 .matrix = matrix_start(operand, batch)};
  if (outer_major) {
    strip.rows = (strip.rows + panel - 1) / panel * panel;
  } else if (strip.rows < tile && first > 0) {
    strip.map += (MAP_A_EDGE - MAP_A) * MAP_BYTES;
  }
  return strip;
}

INLINE void load_step(uint to, const Strip* strip, bool outer_major, int tile, int panel, int depth,
                      uint barrier) {
  if (!outer_major) {
    load_box(to, strip->map, depth, strip->first, strip->matrix, barrier);
    return;
  }
#pragma unroll
  for (int i = 0; i < tile; i += panel) {
    if (i < strip->rows)
      load_box(to + i * STEP_BYTES, strip->map, strip->first + i, depth, strip->matrix, barrier);
  }
}

INLINE void produce(Ring* ring, const Schedule* schedule, Task task, ulong maps, const Operand* a,
                    const Operand* b) {
  for (index_t number = get_group_id(0); number < schedule->tasks;) {
    const Strip left =
        make_strip(maps, MAP_A, a, A_OUTER_MAJOR, TILE_M, A_PANEL, task.row, task.batch);
    const Strip right =
        make_strip(maps, MAP_B, b, B_OUTER_MAJOR, TILE_N, B_PANEL, task.column, task.batch);
    const int end = (task.first_step + task.steps) * STEP_DEPTH;
#pragma unroll 1
    for (int depth = task.first_step * STEP_DEPTH; depth < end; depth += STEP_DEPTH) {
      // A new barrier counts as having ended a phase of parity 1, so the first trip does not wait.
      await_phase(empty_barrier(ring), ring->parity ^ 1, &ring->patience);
      if (ring->patience == 0) return;
      const uint full = full_barrier(ring);
      arrive_expecting(full, (left.rows + right.rows) * STEP_BYTES);
      load_step(stage_address(ring), &left, A_OUTER_MAJOR, TILE_M, A_PANEL, depth, full);
      load_step(stage_address(ring) + A_BYTES, &right, B_OUTER_MAJOR, TILE_N, B_PANEL, depth, full);
      advance(ring);
    }
    number += get_num_groups(0);
    task = task_at(schedule, number);
  }
}

INLINE ulong slice_descriptor(uint tile, bool outer_major, int panel, int outer, int slice) {
  const int row_bytes = outer_major ? panel * IN_BYTES : STEP_BYTES;
  const int slice_bytes = outer_major ? SLICE_DEPTH * row_bytes : 32;
  return matrix_descriptor(tile, outer * STEP_BYTES + slice * slice_bytes, row_bytes,
                           panel * STEP_BYTES);
}

// Starts one step's multiplications for the rows of the tile from `first_row` on.
INLINE void multiply_step(sum_t* sums, uint stage, int first_row, bool accumulate) {
  const uint a = stage + first_row * STEP_BYTES;
  const uint b = stage + A_BYTES;
  begin_products();
#pragma unroll
  for (int product = 0; product < PRODUCTS; product++) {
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++) {
      multiply_slab(sums + slab * SLAB_ACCUMULATORS,
                    slice_descriptor(a, A_OUTER_MAJOR, A_PANEL, slab * SLAB_ROWS, a_slice(product)),
                    slice_descriptor(b, B_OUTER_MAJOR, B_PANEL, 0, b_slice(product)),
                    accumulate || product > 0);
    }
  }
  commit_products();
}

INLINE void finish_products(sum_t* sums) {
  AWAIT_PRODUCTS(0);
#pragma unroll
  for (int slab = 0; slab < SLABS; slab++) {
    pin_slab(sums + slab * SLAB_ACCUMULATORS);
  }
}

INLINE void release_stage(uint empty) {
  if (lane_id() == 0) arrive(empty);
}

INLINE void clear(sum_t* sums) {
#pragma unroll
  for (int i = 0; i < ACCUMULATORS; i++) {
    sums[i] = 0;
  }
}

// Multiplies the next stage into `sums`, which step 0 of a task starts afresh. With SUMS_BY_STEP
// the caller clears them instead, and `step_sums` is used.
INLINE void consume_step(Ring* ring, sum_t* sums, sum_t* step_sums, uint first_row, int step) {
  await_phase(full_barrier(ring), ring->parity, &ring->patience);
#if SUMS_BY_STEP
  // The other consumers keep the tensor cores busy during the additions.
  multiply_step(step_sums, stage_address(ring), first_row, false);
  finish_products(step_sums);
  release_stage(empty_barrier(ring));
#pragma unroll
  for (int i = 0; i < ACCUMULATORS; i++) {
    sums[i] += step_sums[i];
  }
#else
  // One step stays in flight while the next is queued, so stages are released a step late.
  multiply_step(sums, stage_address(ring), first_row, step > 0);
  AWAIT_PRODUCTS(1);
  if (step > 0) release_stage(previous_empty_barrier(ring));
#endif
  advance(ring);
}

// Waits for a task's last step, unless each step was waited for.
INLINE void finish_task(const Ring* ring, sum_t* sums) {
  if (SUMS_BY_STEP) return;
  finish_products(sums);
  release_stage(previous_empty_barrier(ring));
}

#if EPILOGUE
INLINE void consume(Ring* ring, const Schedule* schedule, Task task, const Epilogue* epilogue,
                    uint buffers, index_t m, uint warp) {
  const uint first_row = warp / 4 * SLABS * SLAB_ROWS;
  sum_t sums[ACCUMULATORS];
  sum_t step_sums[ACCUMULATORS];
  clear(sums);
  clear(step_sums);
  PendingTile tile = {.buffers = buffers, .piece = PIECES};
  for (index_t number = get_group_id(0); number < schedule->tasks;) {
    number += get_num_groups(0);
    Task next = task;
    const index_t row = task.result * m + task.row + first_row + warp % 4 * CHUNK_ROWS;
    if (SUMS_BY_STEP) clear(sums);
#pragma unroll 1
    for (int step = 0; step < task.steps; step++) {
      consume_step(ring, sums, step_sums, first_row, step);
      // Between two tiles, these divisions would keep the tensor cores waiting.
      if (step == 0) next = task_at(schedule, number);
      if (step == max((int)task.steps - 3, 0)) prefetch_tile_inputs(epilogue, row, task.column);
      finish_due_pieces(epilogue, &tile, step + 1, task.steps);
    }
    tile.row = row;
    tile.end_row = (task.result + 1) * m;
    tile.column = task.column;
    tile.piece = 0;
    load_piece_inputs(epilogue, &tile);
    task = next;
    finish_task(ring, sums);
    take_tile(epilogue, &tile, sums);
  }
  finish_due_pieces(epilogue, &tile, /*steps_done=*/1, /*steps=*/1);
}
#else
INLINE void consume(Ring* ring, const Schedule* schedule, Task task, Writer writer, uint warp) {
  const uint first_row = warp / 4 * SLABS * SLAB_ROWS;
  sum_t sums[ACCUMULATORS];
  sum_t step_sums[ACCUMULATORS];
  clear(sums);
  clear(step_sums);

  bool holding = false;  // Whether `sums` still has the last task's tile.
  index_t number = get_group_id(0);
  while (number < schedule->tasks) {
    int step = 0;
    if (holding) {
      // The last tile moves to other registers, and one chunk of it is stored during each step.
      word_t held[CHUNKS][CHUNK_WORDS];
#pragma unroll
      for (int chunk = 0; chunk < CHUNKS; chunk++) {
        round_chunk(sums, chunk, held[chunk]);
      }
      if (SUMS_BY_STEP) clear(sums);
#pragma unroll
      for (int chunk = 0; chunk < CHUNKS; chunk++) {
        if (chunk < task.steps) consume_step(ring, sums, step_sums, first_row, chunk);
        write_chunk(&writer, chunk, held[chunk]);
      }
      step = CHUNKS;
    } else if (SUMS_BY_STEP) {
      clear(sums);
    }
#pragma unroll 1
    for (; step < task.steps; step++) {
      consume_step(ring, sums, step_sums, first_row, step);
    }

    // The divisions for the next task hide behind the last step's multiplications.
    writer.row = task.row + first_row + warp % 4 * CHUNK_ROWS;
    writer.column = task.column;
    writer.matrix = task.result;
    number += get_num_groups(0);
    task = task_at(schedule, number);
    finish_task(ring, sums);
    holding = HOLD_TILE && number < schedule->tasks;
    if (!holding) write_tile(&writer, sums);
  }
  AWAIT_STORES(0);  // Local memory must outlive the copies.
}
#endif

// `all_maps` is scratch for the maps of each group.
GROUP_SIZE_IS(32 * (CONSUMER_WARPS + 4))
kernel void matmul_wgmma(global const in_t* a_data, const Operand a, const TensorView a_view,
                         global const in_t* b_data, const Operand b, const TensorView b_view,
                         global out_t* c, const TensorView c_view, const Schedule schedule,
                         const Prefetch prefetch, global uchar* all_maps,
                         global uint* error EPILOGUE_PARAMETERS) {
  prefetch_operand(b_data, &prefetch);
  local uchar storage[LOCAL_BYTES] __attribute__((aligned(16)));
  Ring ring = {.base = (local_address(storage) + 1023) & ~1023u, .patience = PATIENCE_NANOSECONDS};
  const ulong maps = (ulong)all_maps + get_group_id(0) * MAPS * MAP_BYTES;
  const uint warp = warp_id();

  // The producer's three idle warps each write a map, while the others find the first task. Two of
  // those then write the maps for ragged edges.
  Task task = {0};
  if (warp <= CONSUMER_WARPS) {
    if (warp == 0 && elected()) init_ring(&ring);
    task = task_at(&schedule, get_group_id(0));
  }
  const int map = warp > CONSUMER_WARPS    ? warp - CONSUMER_WARPS - 1
                  : warp == 1 || warp == 2 ? MAP_A_EDGE + warp - 1
                                           : MAPS;
  const bool is_a = map == MAP_A || map == MAP_A_EDGE;
  const bool is_output = map == MAP_C;
  TensorView view = either_view(is_output, c_view, either_view(is_a, a_view, b_view));
  if (map >= MAP_A_EDGE)
    view.box[1] = (is_a ? A_OUTER_MAJOR : B_OUTER_MAJOR) ? 0 : view.sizes[1] % view.box[1];
  if (map < MAPS && view.box[1] > 0 && (!is_output || ALIGNED_OUTPUT)) {
    const ulong data = is_output ? (ulong)c : (ulong)(is_a ? a_data : b_data);
    write_map(maps + map * MAP_BYTES, ring.base + MAP_STAGING_AT + map * MAP_BYTES, data, view,
              is_output ? OUT_BYTES : IN_BYTES, FORMAT == FORMAT_TF32 && !is_output);
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  await_earlier_kernels();

  // The producer's warpgroup gives most of its registers to the consumers.
  if (warp >= CONSUMER_WARPS) {
#if CONSUMERS > 1
    PTX(SM90A "setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(PRODUCER_REGISTERS));
#endif
    if (warp == CONSUMER_WARPS && elected()) produce(&ring, &schedule, task, maps, &a, &b);
  } else {
#if CONSUMERS > 1
    PTX(SM90A "setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(CONSUMER_REGISTERS));
#endif
    const uint buffers = ring.base + CHUNKS_AT + warp * CHUNK_BUFFERS * CHUNK_BYTES;
#if EPILOGUE
    const Epilogue epilogue = OPEN_EPILOGUE;
    consume(&ring, &schedule, task, &epilogue, buffers, c_view.sizes[1], warp);
#else
    const Writer writer = {
        .data = c, .view = &c_view, .map = maps + MAP_C * MAP_BYTES, .buffers = buffers};
    consume(&ring, &schedule, task, writer, warp);
#endif
  }
  if (ring.patience == 0) *error = 1;
}
