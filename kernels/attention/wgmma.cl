// Attention on Hopper's tensor cores, with wgmma and TMA.
//
// One group stays on each compute unit and works through its tasks (wgmma_loads.cl). Each of its
// CONSUMERS warpgroups takes 64 queries, and steps through the keys TILE_N at a time. The softmax
// overlaps the products in two ways:
//
//   - A warpgroup starts this step's q k^T and the last step's weights times v together, and
//     computes this step's softmax while the second is still running. This pipeline runs on from
//     one task into the next.
//   - With TURNS, the warpgroups start their products in turn, so that one's softmax falls into
//     another's products.
#include "kernels/attention/wgmma_loads.cl"

#define SUM_NAMES JOIN(NAMES_, WGMMA_VALUE_SIZE)
#define SUM_OPERANDS(d) JOIN(OPERANDS_, WGMMA_VALUE_SIZE)(d)

// A consumer warp's registers.
typedef struct {
  float scores[SCORES];
  uint weights[SCORES / 2];  // Of the step before.
  float sums[SUMS];
  Softmax softmax;
  uint base;
  uint warp;
  uint task;  // Counts the tiles of q.
  uint tile;  // Counts the tiles of k.
  uint patience;
} Consumer;

// Starts sums += weights * v for 16 keys. The weights are in registers, and v is transposed.
INLINE void multiply_values(float* sums, const uint* weights, ulong values) {
  PTX(SM90A "wgmma.mma_async.sync.aligned.m64n" TEXT(
          WGMMA_VALUE_SIZE) "k16.f32." PTX_TYPE "." PTX_TYPE " {" SUM_NAMES
                            "}, {%[w0], %[w1], %[w2], %[w3]}, %[values], 1, 1, 1, 1;"
      : SUM_OPERANDS(sums)
      : [w0] "r"(weights[0]), [w1] "r"(weights[1]), [w2] "r"(weights[2]), [w3] "r"(weights[3]),
        [values] "l"(values));
}

// Keeps the compiler from moving arithmetic on these registers across a product's start or end.
INLINE void pin_sums(Consumer* self) {
  PTX("" : SUM_OPERANDS(self->sums)::"memory");
  UNROLL for (int i = 0; i < SCORES / 2; i++) { PTX("" : "+r"(self->weights[i])); }
}

// Tells the assembler that all lanes of the warp have the same value.
INLINE uint uniform(uint value) {
  PTX("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
  return value;
}

INLINE void await_tile(Consumer* self, RingName ring, uint tile) {
  await_phase(full_barrier(self->base, ring, tile), lap_parity(ring, tile), &self->patience);
}

INLINE void release_tile(const Consumer* self, RingName ring, uint tile) {
  if (lane_id() == 0) arrive(empty_barrier(self->base, ring, tile));
}

INLINE void await_turn(Consumer* self) {
  if (!TURNS) return;
  const uint own = self->warp / 4;
  await_phase(self->base + TURNS_AT + 8 * own, (self->tile + (own == 0)) % 2, &self->patience);
}

INLINE void pass_turn(const Consumer* self) {
  const uint next = (self->warp / 4 + 1) % CONSUMERS;
  if (TURNS && lane_id() == 0) arrive(self->base + TURNS_AT + 8 * next);
}

INLINE Work take_work(Consumer* self, local const Work* posted) {
  await_tile(self, QUERIES, self->task);
  Work work = posted[self->task % QUERY_STAGES];
  work.steps = uniform(self->patience == 0 ? 0 : work.steps);
  return work;
}

INLINE void start_scores(Consumer* self) {
  const uint queries =
      stage_address(self->base, QUERIES, self->task) + self->warp / 4 * SLAB_ROWS * PANEL_ROW_BYTES;
  const uint keys = stage_address(self->base, KEYS, self->tile);
  await_tile(self, KEYS, self->tile);
  await_turn(self);
  begin_products();
  UNROLL for (int slice = 0; slice < PADDED_HEAD_SIZE / 16; slice++) {
    const int panel = slice / 4;
    const int along = slice % 4 * 32;
    multiply_slab(
        self->scores,
        matrix_descriptor(queries, panel * PANEL_BYTES(QUERIES) + along, PANEL_ROW_BYTES, 0),
        matrix_descriptor(keys, panel * PANEL_BYTES(KEYS) + along, PANEL_ROW_BYTES, 0), slice > 0);
  }
  commit_products();
}

// For the step before.
INLINE void start_sums(Consumer* self) {
  const uint values = stage_address(self->base, VALUES, self->tile - 1);
  await_tile(self, VALUES, self->tile - 1);
  begin_products();
  UNROLL for (int slice = 0; slice < TILE_N / 16; slice++) {
    multiply_values(self->sums, self->weights + 4 * slice,
                    matrix_descriptor(values, slice * 16 * PANEL_ROW_BYTES, PANEL_ROW_BYTES,
                                      PANEL_BYTES(VALUES)));
  }
  commit_products();
}

INLINE void finish_sums(Consumer* self) {
  AWAIT_PRODUCTS(0);
  pin_sums(self);
  release_tile(self, VALUES, self->tile - 1);
}

INLINE index_t warp_query(const Consumer* self, const Work* work) {
  return work->first_query + 16 * (int)self->warp;
}

INLINE Visibility visibility_of(const Consumer* self, const Work* work, const Geometry* geometry,
                                global const mask_t* mask) {
  const index_t count = HAS_COUNTS ? work->count : geometry->keys;
  Visibility rows = {.mask_stride = geometry->mask.column,
                     .common_end = visible_end(geometry, count, warp_query(self, work)),
                     .count = count};
  FOR_EACH_HALF(h) {
    const index_t query = warp_query(self, work) + (int)lane_id() / 4 + 8 * h;
    const index_t mask_row = MASK_PER_ROW ? min(query, geometry->queries - 1) : 0;
    rows.mask_rows[h] = mask + work->mask + mask_row * geometry->mask.row;
    rows.ends[h] = visible_end(geometry, count, query);
  }
  return rows;
}

// Computes the weights of a task's step. Unless it is the group's first step, the sums of the step
// before are started as well, and left running.
INLINE void begin_step(Consumer* self, const Work* work, index_t step, bool is_first,
                       const Geometry* geometry, global const mask_t* mask, float scale,
                       float* corrections) {
  const Visibility rows = visibility_of(self, work, geometry, mask);
  const index_t first_key = first_key_of(step, rows.count);
  const MaskSample sample = sample_mask(&rows, first_key);
  start_scores(self);
  if (is_first) {
    pass_turn(self);
    AWAIT_PRODUCTS(0);
  } else {
    start_sums(self);
    pass_turn(self);
    AWAIT_PRODUCTS(1);
  }
  pin_slab(self->scores);
  release_tile(self, KEYS, self->tile);
  if (step + 1 == work->steps) release_tile(self, QUERIES, self->task);

  const int skipped = step * TILE_N - first_key;
  const float factor = mask_scores(self->scores, &rows, sample, first_key, skipped, scale);
  exponentiate(self->scores, factor, &self->softmax, corrections);
  pin_slab(self->scores);
}

INLINE void end_step(Consumer* self) {
  round_weights(self->weights, self->scores);
  pin_sums(self);
  self->tile++;
}

INLINE void clear_sums(Consumer* self) {
  UNROLL for (int i = 0; i < SUMS; i++) { self->sums[i] = 0; }
}

INLINE void store_task(const Consumer* self, const Work* work, const Softmax* softmax,
                       const Geometry* geometry, global element_t* out) {
  FOR_EACH_HALF(h) {
    const index_t query = warp_query(self, work) + (int)lane_id() / 4 + 8 * h;
    store_row(out + work->out + query * geometry->out.row, query < geometry->queries, self->sums, h,
              row_total(softmax, h));
  }
}

INLINE void consume(Consumer* self, local const Work* posted, const Geometry* geometry,
                    global const mask_t* mask, global element_t* out, float scale) {
  float corrections[2];
  Work work = take_work(self, posted);
  if (work.steps == 0) return;
  self->softmax = fresh_softmax();
  begin_step(self, &work, 0, /*is_first=*/true, geometry, mask, scale, corrections);
  clear_sums(self);
  end_step(self);

  for (;;) {
#pragma unroll 1
    for (index_t step = 1; step < work.steps; step++) {
      begin_step(self, &work, step, /*is_first=*/false, geometry, mask, scale, corrections);
      finish_sums(self);
      correct_sums(self->sums, corrections);
      end_step(self);
    }
    self->task++;
    const Work next = take_work(self, posted);
    if (next.steps == 0) break;

    // The next task's first scores, beside this task's last sums.
    const Softmax finished = self->softmax;
    self->softmax = fresh_softmax();
    begin_step(self, &next, 0, /*is_first=*/false, geometry, mask, scale, corrections);
    finish_sums(self);
    store_task(self, &work, &finished, geometry, out);
    clear_sums(self);
    end_step(self);
    work = next;
  }
  start_sums(self);
  finish_sums(self);
  store_task(self, &work, &self->softmax, geometry, out);
}

INLINE void init_barriers(uint base) {
  UNROLL for (int ring = 0; ring < RINGS; ring++) {
    UNROLL for (int stage = 0; stage < STAGES_OF(ring); stage++) {
      init_barrier(full_barrier(base, ring, stage), 1);
      init_barrier(empty_barrier(base, ring, stage), CONSUMER_WARPS);
    }
  }
  UNROLL for (int consumer = 0; consumer < CONSUMERS; consumer++) {
    init_barrier(base + TURNS_AT + 8 * consumer, 4);
  }
  fence_for_copies();
}

// `all_maps` is scratch for the tensor maps of each group.
GROUP_SIZE_IS(32 * (CONSUMER_WARPS + 4))
kernel void attention_wgmma(ATTENTION_INPUTS, global element_t* out, const TensorView q_view,
                            const TensorView k_view, const TensorView v_view,
                            const Schedule schedule, float scale, global uchar* all_maps,
                            global uint* error) {
  local uchar storage[LOCAL_BYTES] __attribute__((aligned(16)));
  local Work posted[QUERY_STAGES];
  const uint base = (local_address(storage) + 1023) & ~1023u;
  const uint warp = warp_id();
  ulong maps = (ulong)all_maps + get_group_id(0) * RINGS * MAP_BYTES;
  const bool given = take_launchers_maps(&maps);
  if (warp == 0 && elected()) init_barriers(base);
  barrier(CLK_LOCAL_MEM_FENCE);

  // The producers' warpgroup gives most of its registers to the consumers.
  uint patience = PATIENCE_NANOSECONDS;
  if (warp >= CONSUMER_WARPS) {
#if CONSUMERS > 1
    PTX(SM90A "setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(PRODUCER_REGISTERS));
#endif
    UNROLL for (int ring = 0; ring < RINGS; ring++) {
      if (warp != CONSUMER_WARPS + ring) continue;
      const ulong map = maps + ring * MAP_BYTES;
      if (!given)
        write_map(map, base + DRAFTS_AT + ring * MAP_BYTES,
                  (ulong)(ring == QUERIES ? q
                          : ring == KEYS  ? k
                                          : v),
                  either_view(ring == QUERIES, q_view, either_view(ring == KEYS, k_view, v_view)),
                  sizeof(element_t), false);
      prefetch_map(map);
      if (elected()) produce(ring, base, map, &geometry, &schedule, counts, posted, &patience);
    }
  } else {
#if CONSUMERS > 1
    PTX(SM90A "setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(CONSUMER_REGISTERS));
#endif
    Consumer self = {.base = base, .warp = warp, .patience = patience};
    consume(&self, posted, &geometry, mask, out, scale);
    patience = self.patience;
  }
  if (patience == 0) *error = 1;
}
