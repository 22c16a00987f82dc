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
// With TRANSPOSED the host has swapped the operands, so the kernel's rows are the output's columns.
// Only the writing of a tile knows of that.
#include "kernels/matmul/early_start.cl"
#include "kernels/matmul/wgmma_epilogue.cl"
#include "kernels/matmul/wgmma_steps.cl"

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
      await_empty(ring);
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

#if EPILOGUE
INLINE void consume(Ring* ring, const Schedule* schedule, Task task, const Epilogue* epilogue,
                    uint buffers, index_t m, uint warp) {
  Consumer consumer = {.first_row = warp / 4 * SLABS * SLAB_ROWS};
  PendingTile tile = {.buffers = buffers, .piece = PIECES};
  for (index_t number = get_group_id(0); number < schedule->tasks;) {
    number += get_num_groups(0);
    Task next = task;
    const index_t row = task.result * m + corner_row(&task, warp);
    const index_t column = corner_column(&task, warp);
    const int rounds = max((int)task.steps / ROUND_STEPS, 1);
    start_task(&consumer);
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
      if (ROUND_STEPS == 1 || task.steps >= ROUND_STEPS) consume_round(&consumer, ring, round);
      // Between two tiles, these divisions would keep the tensor cores waiting.
      if (round == 0) next = task_at(schedule, number);
      if (round == max(rounds - 3 / ROUND_STEPS, 0)) prefetch_tile_inputs(epilogue, row, column);
      finish_due_pieces(epilogue, &tile, round + 1, rounds);
    }
    tile.row = row;
    tile.end_row = (task.result + 1) * m;
    tile.column = column;
    tile.piece = 0;
    load_piece_inputs(epilogue, &tile);
    finish_task(&consumer, ring, task.steps);
    task = next;
    take_tile(epilogue, &tile, consumer.sums);
  }
  finish_due_pieces(epilogue, &tile, /*rounds_done=*/1, /*rounds=*/1);
}
#else
INLINE void consume(Ring* ring, const Schedule* schedule, Task task, Writer writer, uint warp) {
  Consumer consumer = {.first_row = warp / 4 * SLABS * SLAB_ROWS};
  bool holding = false;  // Whether the consumer's sums are still the last task's tile.
  index_t number = get_group_id(0);
  while (number < schedule->tasks) {
    const int rounds = (uint)task.steps / ROUND_STEPS;
    int round = 0;
    if (holding) {
      // The last tile moves to other registers, and one chunk of it is stored during each round.
      word_t held[CHUNKS][CHUNK_WORDS];
#pragma unroll
      for (int chunk = 0; chunk < CHUNKS; chunk++) {
        round_chunk(consumer.sums, chunk, held[chunk]);
      }
      start_task(&consumer);
#pragma unroll
      for (int chunk = 0; chunk < CHUNKS; chunk++) {
        if (chunk < rounds) consume_round(&consumer, ring, chunk);
        write_chunk(&writer, chunk, held[chunk]);
      }
      round = CHUNKS;
    } else {
      start_task(&consumer);
    }
#pragma unroll 1
    for (; round < rounds; round++) {
      consume_round(&consumer, ring, round);
    }

    // The divisions for the next task hide behind the last round's multiplications.
    const uint steps = task.steps;
    writer.row = corner_row(&task, warp);
    writer.column = corner_column(&task, warp);
    writer.matrix = task.result;
    number += get_num_groups(0);
    task = task_at(schedule, number);
    finish_task(&consumer, ring, steps);
    holding = HOLD_TILE && number < schedule->tasks;
    if (!holding) write_tile(&writer, consumer.sums);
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
  prefetch_operand(TRANSPOSED ? a_data : b_data, &prefetch);
  local uchar storage[LOCAL_BYTES] __attribute__((aligned(16)));
  Ring ring = {.base = (local_address(storage) + 1023) & ~1023u, .patience = PATIENCE_NANOSECONDS};
  ulong maps = (ulong)all_maps + get_group_id(0) * MAPS * MAP_BYTES;
  const bool given = take_launchers_maps(&maps);
  const uint warp = warp_id();

  // The producer's three idle warps each make a map ready, while the others find the first task.
  // Two of those then take the maps for ragged edges.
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
    if (!given)
      write_map(maps + map * MAP_BYTES, ring.base + MAP_STAGING_AT + map * MAP_BYTES, data, view,
                is_output ? OUT_BYTES : IN_BYTES, FORMAT == FORMAT_TF32 && !is_output);
    prefetch_map(maps + map * MAP_BYTES);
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
