// The product with quantized weights by wgmma. TMA brings the activations.
//
// The warpgroups meet only at the ring's mbarriers, so one unpacks while another multiplies. A
// producer of its own would take registers from the sums, so warp 0 starts the loads.
#define TILE_N TASK_ROWS
#include "kernels/matmul/wgmma_instruction.cl"
#include "kernels/quantized/unpacking.cl"

// Local memory, from a multiple of 1024 bytes, which is the period of the swizzle.
#define MAP_STAGING_AT BUFFER_BYTES
#define BARRIERS_AT (MAP_STAGING_AT + MAP_BYTES)
#define CONSUMER_WARPS (TEAM_WARPS * TEAMS)
#include "kernels/matmul/ring.cl"

// The activations are a step less ahead than the weights, so that warp 0 seldom waits for a stage.
#define STEPS_AHEAD (STAGES - 1)

// Warp 0's part in the loads of the activations.
typedef struct {
  Ring ring;
  ulong map;
  uint bytes;  // Of a step.
  int row;
  int depth;  // Of the next step.
  int end;
} Loader;

// TMA pads a ragged k with zeros.
INLINE void load_activations(Loader* loader) {
  if (loader->depth >= loader->end) return;
  await_empty(&loader->ring);
  if (elected() && loader->ring.patience > 0) {
    const uint full = full_barrier(&loader->ring);
    arrive_expecting(full, loader->bytes);
#pragma unroll
    for (int team = 0; team < TEAMS; team++) {
      load_box(stage_address(&loader->ring) + team * TEAM_BYTES, loader->map,
               loader->depth + team * TEAM_DEPTH, loader->row, 0, full);
    }
  }
  loader->depth += TEAMS * TEAM_DEPTH;
  advance(&loader->ring);
}

// Starts d += a * b, where the four warps' blocks are the slab.
INLINE void multiply_slab_from_registers(float* d, block_t a, ulong b) {
  PTX(SM90A "{ .reg .pred p; setp.eq.b32 p, 0, 0; " WGMMA_INTO_ACCUMULATORS
            ", {%[a0], %[a1], %[a2], %[a3]}, %[b], p, 1, 1, 0; }"
      : ACCUMULATOR_OPERANDS(d)
      : [a0] "r"(a.x), [a1] "r"(a.y), [a2] "r"(a.z), [a3] "r"(a.w), [b] "l"(b));
}

// Starts to multiply half a step, which is unpacked while the half before it is multiplied.
INLINE void multiply_half(LaneSums* sums, local const uchar* stage, int first_slice) {
  block_t blocks[2][2];
  unpack_slice(stage + warp_part(), first_slice, blocks[0]);
  unpack_slice(stage + warp_part(), first_slice + 1, blocks[1]);
  begin_products();
#pragma unroll
  for (int i = 0; i < 4; i++) {
    multiply_slab_from_registers(sums->blocks[i % 2], blocks[i / 2][i % 2],
                                 matrix_descriptor(local_address(stage) + team_part(),
                                                   (first_slice + i / 2) * 32, LINE_BYTES, 0));
  }
  commit_products();
  AWAIT_PRODUCTS(1);
}

INLINE void multiply_task(LaneSums* sums, local const uchar* stages, Ring* ring, Loader* loader,
                          Copier copier, const Weights* weights, index_t steps) {
  const bool loads = warp_id() == 0;
#pragma unroll 1
  for (int stage = 0; stage < STEPS_AHEAD; stage++) {
    if (loads && stage < STEPS_AHEAD - 1) load_activations(loader);
    copy_weights(&copier, weights, ring->base + stage * STAGE_BYTES);
  }
#pragma unroll 1
  for (index_t step = 0; step < steps; step++) {
    local const uchar* stage = stages + ring->stage * STAGE_BYTES;
    AWAIT_COPIES(STEPS_AHEAD - 1);
    sync_warp();
    await_full(ring);
    multiply_half(sums, stage, 0);
    const Ring last = previous(ring);
    if (step > 0) release_stage(last);
    copy_weights(&copier, weights, stage_address(&last));
    multiply_half(sums, stage, 2);
    if (loads) load_activations(loader);
    advance(ring);
  }
  AWAIT_COPIES(0);  // Local memory must outlive the copies.
  AWAIT_PRODUCTS(0);
  pin_slab(sums->blocks[0]);
  pin_slab(sums->blocks[1]);
}

// `maps` is scratch for a tensor map for each group.
GROUP_SIZE_IS(GROUP_SIZE)
kernel void quantized_wgmma(global const in_t* a_data, const Operand a, global const uchar* tensor,
                            const Weights weights, global out_t* c, const TaskGrid grid,
                            const Prefetch prefetch, const TensorView a_view, global uchar* maps,
                            global uint* error EPILOGUE_PARAMETERS) {
  prefetch_operand(tensor, &prefetch);
  const Epilogue epilogue = OPEN_EPILOGUE;
  local uchar storage[LOCAL_BYTES] __attribute__((aligned(16)));
  local uchar* stages = storage + (-local_address(storage) & 1023);
  Ring ring = {.base = local_address(stages), .patience = PATIENCE_NANOSECONDS};
  ulong map = (ulong)maps + get_group_id(0) * MAP_BYTES;
  const bool given = take_launchers_maps(&map);
  if (warp_id() == 0) {
    if (!given) write_map(map, ring.base + MAP_STAGING_AT, (ulong)a_data, a_view, IN_BYTES, false);
    prefetch_map(map);
  }
  if (get_local_id(0) == 32) init_ring(&ring);

  const Task task = own_task(&grid, TASK_ROWS, TEAM_WARPS * TILE_ROWS);
  const Copier copier = make_copier(tensor, &weights, &task);
  Loader loader = {.ring = ring,
                   .map = map,
                   .bytes = TEAMS * a_view.box[1] * LINE_BYTES,
                   .row = task.row,
                   .depth = task.first_step * TEAMS * TEAM_DEPTH,
                   .end = copier.end};
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  await_earlier_kernels();

  LaneSums sums = {0};
  multiply_task(&sums, stages, &ring, &loader, copier, &weights, task.steps);
  write_sums(&epilogue, &grid, &task, c, &sums, (local float4*)stages);
  if (ring.patience == 0 || loader.ring.patience == 0) *error = 1;
}
