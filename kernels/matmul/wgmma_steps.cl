// How a consumer of matmul_wgmma multiplies the stages of the ring.
//
// A step is 128 bytes of k. An operand's part of a stage is one box of [outer][k] if it is
// depth-major, and otherwise boxes of [k][PANEL] side by side. TMA pads a ragged k with zeros.
#include "kernels/matmul/wgmma_store.cl"

#define STEP_BYTES 128
#define A_BYTES (TILE_M * STEP_BYTES)
#define STAGE_BYTES ((TILE_M + TILE_N) * STEP_BYTES)
#define A_PANEL SLAB_ROWS
#define CONSUMER_WARPS (4 * CONSUMERS)
#define ACCUMULATORS (SLABS * SLAB_ACCUMULATORS)

// Local memory, from a multiple of 1024 bytes, which is the period of the widest swizzle.
#define CHUNKS_AT (STAGES * STAGE_BYTES)
#define MAP_STAGING_AT (CHUNKS_AT + CONSUMER_WARPS * CHUNK_BUFFERS * CHUNK_BYTES)
#define BARRIERS_AT (MAP_STAGING_AT + MAPS * MAP_BYTES)
#define LOCAL_BYTES (BARRIERS_AT + BARRIERS_BYTES + 1024)

// An edge map is for a depth-major operand's last tile, if that is not full: its box has fewer
// rows.
enum { MAP_A, MAP_B, MAP_C, MAP_A_EDGE, MAP_B_EDGE, MAPS };

#include "kernels/matmul/ring.cl"

// A consumer's share of a tile: the slabs from `first_row` on. For each task it calls start_task,
// consume_round for each whole *round* of ROUND_STEPS steps, and finish_task.
typedef struct {
  sum_t sums[ACCUMULATORS];
  sum_t run_sums[SLAB_ACCUMULATORS];  // With SUMS_BY_STEP.
  uint first_row;
} Consumer;

INLINE ulong slice_descriptor(uint unit, bool outer_major, int panel, int outer, int slice) {
  const int row_bytes = outer_major ? panel * IN_BYTES : STEP_BYTES;
  const int slice_bytes = outer_major ? SLICE_DEPTH * row_bytes : 32;
  return descriptor_at(unit, outer * STEP_BYTES + slice * slice_bytes, row_bytes,
                       panel * STEP_BYTES);
}

INLINE void start_product(sum_t* sums, Ring ring, uint first_row, int slab, int product,
                          bool accumulate) {
  const uint stage = unit_of(ring.base) + ring.stage * (STAGE_BYTES / 16);
  const uint a = stage + first_row * (STEP_BYTES / 16);
  const uint b = stage + A_BYTES / 16;
  multiply_slab(sums,
                slice_descriptor(a, A_OUTER_MAJOR, A_PANEL, slab * SLAB_ROWS, a_slice(product)),
                slice_descriptor(b, B_OUTER_MAJOR, B_PANEL, 0, b_slice(product)), accumulate);
}

#if SUMS_BY_STEP
// Adds a *run* of `count` products, which the tensor cores sum from zero. Those before product 0
// are the last ones of the stage before. It releases each stage whose last product it takes. The
// other consumers keep the tensor cores busy during the additions.
INLINE void add_run(Consumer* consumer, const Ring* ring, int first, int count) {
  const int end = first + count;
  sum_t* run_sums = consumer->run_sums;
#pragma unroll
  for (int slab = 0; slab < SLABS; slab++) {
    begin_products();
#pragma unroll
    for (int i = 0; i < count; i++) {
      start_product(run_sums, first + i < 0 ? previous(ring) : *ring, consumer->first_row, slab,
                    (first + i + PRODUCTS) % PRODUCTS, i > 0);
    }
    commit_products();
    AWAIT_PRODUCTS(0);
    pin_slab(run_sums);
    if (slab == SLABS - 1 && first < 0 && end >= 0) release_stage(previous(ring));
    if (slab == SLABS - 1 && end == PRODUCTS) release_stage(*ring);
#pragma unroll
    for (int i = 0; i < SLAB_ACCUMULATORS; i++) {
      consumer->sums[slab * SLAB_ACCUMULATORS + i] += run_sums[i];
    }
    // Otherwise the compiler puts the additions off, and keeps several runs' sums at once.
    pin_slab(consumer->sums + slab * SLAB_ACCUMULATORS);
  }
}

INLINE void start_task(Consumer* consumer) {
#pragma unroll
  for (int i = 0; i < ACCUMULATORS; i++) {
    consumer->sums[i] = 0;
  }
}

// The instruction for 8-bit floats cuts each term off 13 bits below the largest one or the sum so
// far. In a run of a step's four products, that loses more than 2^-11 of a sum of positive terms.
// So a run has three, and a round is three steps.
#if IS_FLOAT8
#define ROUND_STEPS 3

INLINE void consume_round(Consumer* consumer, Ring* ring, uint round) {
#pragma unroll
  for (int step = 0; step < ROUND_STEPS; step++) {
    await_full(ring);
    add_run(consumer, ring, -step, 3);
    if (step == 2) add_run(consumer, ring, 1, 3);
    advance(ring);
  }
}

// The steps after the last whole round end with a shorter run.
INLINE void finish_task(Consumer* consumer, Ring* ring, uint steps) {
  const int left = steps % ROUND_STEPS;
#pragma unroll 1
  for (int step = 0; step < left; step++) {
    await_full(ring);
    add_run(consumer, ring, -step, 3);
    advance(ring);
  }
#pragma unroll 1
  for (int first = -left; first < 0; first++) {
    add_run(consumer, ring, first, 1);
  }
}
#else
#define ROUND_STEPS 1

INLINE void consume_round(Consumer* consumer, Ring* ring, uint round) {
  await_full(ring);
  add_run(consumer, ring, 0, PRODUCTS);
  advance(ring);
}

INLINE void finish_task(Consumer* consumer, Ring* ring, uint steps) {}
#endif
#else
#define ROUND_STEPS 1

// A task's first product starts its sums afresh.
INLINE void start_task(Consumer* consumer) {}

// One step stays in flight while the next is queued, so stages are released a step late.
INLINE void consume_round(Consumer* consumer, Ring* ring, uint round) {
  await_full(ring);
  begin_products();
#pragma unroll
  for (int product = 0; product < PRODUCTS; product++) {
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++) {
      start_product(consumer->sums + slab * SLAB_ACCUMULATORS, *ring, consumer->first_row, slab,
                    product, round > 0 || product > 0);
    }
  }
  commit_products();
  AWAIT_PRODUCTS(1);
  if (round > 0) release_stage(previous(ring));
  advance(ring);
}

INLINE void finish_task(Consumer* consumer, Ring* ring, uint steps) {
  AWAIT_PRODUCTS(0);
#pragma unroll
  for (int slab = 0; slab < SLABS; slab++) {
    pin_slab(consumer->sums + slab * SLAB_ACCUMULATORS);
  }
  release_stage(previous(ring));
}
#endif
