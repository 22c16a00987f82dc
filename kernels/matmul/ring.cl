// A ring of STAGES buffers in local memory, which TMA fills and CONSUMER_WARPS warps read.
//
// Each stage has two mbarriers. Its loads end a phase of `full`, and its readers one of `empty`.
// The includer defines STAGE_BYTES, and BARRIERS_AT, their distance from the first stage.
#include "kernels/matmul/tma.cl"

#define BARRIERS_BYTES (16 * STAGES)

// The producer's or a consumer's position in the ring.
typedef struct {
  uint base;
  uint stage;
  uint parity;    // Of the number of trips round the ring.
  uint patience;  // See await_phase.
} Ring;

INLINE uint stage_address(const Ring* ring) { return ring->base + ring->stage * STAGE_BYTES; }
INLINE uint full_barrier(const Ring* ring) { return ring->base + BARRIERS_AT + 8 * ring->stage; }
INLINE uint empty_barrier(const Ring* ring) { return full_barrier(ring) + 8 * STAGES; }

// One work-item calls it, before a barrier.
INLINE void init_ring(const Ring* ring) {
#pragma unroll
  for (int stage = 0; stage < STAGES; stage++) {
    init_barrier(ring->base + BARRIERS_AT + 8 * stage, 1);
    init_barrier(ring->base + BARRIERS_AT + 8 * (STAGES + stage), CONSUMER_WARPS);
  }
  fence_for_copies();
}

INLINE void advance(Ring* ring) {
  if (++ring->stage == STAGES) {
    ring->stage = 0;
    ring->parity ^= 1;
  }
}

// The stage before, for its address or to release it.
INLINE Ring previous(const Ring* ring) {
  const Ring before = {.base = ring->base,
                       .stage = ring->stage == 0 ? STAGES - 1 : ring->stage - 1};
  return before;
}

INLINE void await_full(Ring* ring) {
  await_phase(full_barrier(ring), ring->parity, &ring->patience);
}

// A new barrier counts as having ended a phase of parity 1, so the first trip does not wait.
INLINE void await_empty(Ring* ring) {
  await_phase(empty_barrier(ring), ring->parity ^ 1, &ring->patience);
}

INLINE void release_stage(Ring ring) {
  if (lane_id() == 0) arrive(empty_barrier(&ring));
}
