// How a warp of matmul_wgmma applies an epilogue to its rows of a tile, while the tensor cores
// multiply the next tile.
//
// The product passes through the chunk buffers of wgmma_store.cl, which rounds it and gives each
// lane a run of neighbouring columns. So the epilogue's own loads and stores cover whole cache
// lines, and its code appears once in a loop rather than once for each accumulator. A *piece* is
// one run for each lane.
//
// When a tile's sums are done, its chunks go three ways:
//
//   the first EARLY_CHUNKS   are finished at once, since there is no room to keep them
//   the next CHUNK_BUFFERS   wait in local memory
//   the last HELD_CHUNKS     wait in registers, until a buffer is free
//
// The pieces that wait are spread evenly over the rounds of the next tile. A piece's operands are
// loaded while the piece before it is finished.
#include "kernels/matmul/epilogue.cl"
#include "kernels/matmul/wgmma_store.cl"

#if EPILOGUE
#define LANES_ACROSS (CHUNK_COLUMNS / EPILOGUE_RUN)
#define PIECE_ROWS (32 / LANES_ACROSS)
#define CHUNK_PIECES (CHUNK_ROWS / PIECE_ROWS)
#define PIECES (CHUNKS * CHUNK_PIECES)
#define FIRST_HELD_CHUNK (CHUNKS - HELD_CHUNKS)
#define EARLY_CHUNKS (FIRST_HELD_CHUNK > CHUNK_BUFFERS ? FIRST_HELD_CHUNK - CHUNK_BUFFERS : 0)
#define WAITING_PIECES (PIECES - EARLY_CHUNKS * CHUNK_PIECES)

// Without aligned vectors, neighbouring lanes take neighbouring columns instead.
#define RUN_SPACING (EPILOGUE_ALIGNED ? 1 : LANES_ACROSS)

// The warp's part of the tile that it is finishing.
typedef struct {
  uint buffers;
  index_t row;  // Counted through the whole batch, as is the next.
  index_t end_row;
  index_t column;
  uint piece;        // The next one.
  InputRuns inputs;  // Of that piece.
  word_t held[HELD_CHUNKS > 0 ? HELD_CHUNKS : 1][CHUNK_WORDS];
} PendingTile;

INLINE uint chunk_buffer(const PendingTile* tile, uint chunk) {
  return tile->buffers + chunk % CHUNK_BUFFERS * CHUNK_BYTES;
}

// Where this lane's run of the next piece starts: in its chunk, and in the output.
INLINE uint row_in_chunk(const PendingTile* tile) {
  return tile->piece % CHUNK_PIECES * PIECE_ROWS + lane_id() / LANES_ACROSS;
}

INLINE uint column_in_chunk(void) {
  return lane_id() % LANES_ACROSS * (EPILOGUE_ALIGNED ? EPILOGUE_RUN : 1);
}

INLINE index_t piece_row(const PendingTile* tile) {
  return tile->row + (chunk_row(tile->piece / CHUNK_PIECES) + (int)row_in_chunk(tile));
}

INLINE index_t piece_column(const PendingTile* tile) {
  return tile->column + (chunk_column(tile->piece / CHUNK_PIECES) + (int)column_in_chunk());
}

INLINE void load_piece_inputs(const Epilogue* epilogue, PendingTile* tile) {
  tile->inputs = load_run(epilogue, piece_row(tile), piece_column(tile), RUN_SPACING);
}

// Starts to bring the warp's part of each dense input into L2, a cache line for each lane at a
// time. One piece's head start would not cover the latency of DRAM.
INLINE void prefetch_tile_inputs(const Epilogue* epilogue, index_t first_row,
                                 index_t first_column) {
#define PREFETCH_AT(name, row, column)                  \
  PTX("prefetch.global.L2 [%0];" ::"l"((ulong)INPUT_AT( \
      name, DENSE, min(row, epilogue->shape.rows - 1), min(column, epilogue->shape.columns - 1))))
#if TRANSPOSED
#define PREFETCH_INPUT(name, dtype, kind)                                     \
  for (int i = 0; kind == DENSE && i < TILE_N; i += 32) {                     \
    PREFETCH_AT(name, first_row + i + lane, first_column + slab * SLAB_ROWS); \
  }
#else
#define PREFETCH_INPUT(name, dtype, kind)                                          \
  for (int i = 0; kind == DENSE && i < TILE_N; i += 256 / sizeof(STORED(dtype))) { \
    PREFETCH_AT(name, first_row + slab * SLAB_ROWS + lane % 16,                    \
                first_column + i + lane / 16 * 128 / (int)sizeof(STORED(dtype)));  \
  }
#endif
  const int lane = lane_id();
#pragma unroll
  for (int slab = 0; slab < SLABS; slab++) {
    EPILOGUE_INPUTS(PREFETCH_INPUT)
  }
}

typedef union {
  uint words[EPILOGUE_RUN * OUT_BYTES / 4];
  out_t lanes[EPILOGUE_RUN];
} ProductRun;

INLINE ProductRun read_products(const PendingTile* tile) {
  const uint buffer = chunk_buffer(tile, tile->piece / CHUNK_PIECES);
  const uint first = row_in_chunk(tile) * CHUNK_ROW_BYTES + column_in_chunk() * OUT_BYTES;
  ProductRun run;
#if EPILOGUE_ALIGNED
#pragma unroll
  for (int i = 0; i < EPILOGUE_RUN * OUT_BYTES / 4; i += 4) {
    PTX("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(run.words[i]), "=r"(run.words[i + 1]), "=r"(run.words[i + 2]), "=r"(run.words[i + 3])
        : "r"(buffer + swizzled(first + 4 * i, CHUNK_ROW_BYTES))
        : "memory");
  }
#else
#pragma unroll
  for (int i = 0; i < EPILOGUE_RUN; i++) {
    const uint offset = swizzled(first + i * RUN_SPACING * OUT_BYTES, CHUNK_ROW_BYTES);
    run.lanes[i] = *(local const out_t*)(ulong)(buffer + offset);
  }
#endif
  return run;
}

INLINE void finish_piece(const Epilogue* epilogue, PendingTile* tile) {
  const index_t row = piece_row(tile);
  const index_t column = piece_column(tile);
  const ProductRun products = read_products(tile);
  const InputRuns inputs = tile->inputs;
  if (++tile->piece < PIECES) load_piece_inputs(epilogue, tile);
  if (row < tile->end_row && column < epilogue->shape.columns) {
    finish_run(epilogue, row, column, RUN_SPACING, products.lanes, inputs);
  }
  sync_warp();
}

// Takes over a tile's sums, so that the next tile can start. Only the loop over the pieces may stay
// a loop: an accumulator that is indexed at run time moves them all out of the registers.
INLINE void take_tile(const Epilogue* epilogue, PendingTile* tile, const sum_t* sums) {
#pragma unroll
  for (int chunk = 0; chunk < FIRST_HELD_CHUNK; chunk++) {
    word_t words[CHUNK_WORDS];
    round_chunk(sums, chunk, words);
    stage_chunk(words, chunk_buffer(tile, chunk));
    if (chunk >= EARLY_CHUNKS || (EARLY_CHUNKS - 1 - chunk) % CHUNK_BUFFERS != 0) continue;
    sync_warp();
#pragma unroll 1
    while (tile->piece < (chunk + 1) * CHUNK_PIECES) {
      finish_piece(epilogue, tile);
    }
  }
#pragma unroll
  for (int i = 0; i < HELD_CHUNKS; i++) {
    round_chunk(sums, FIRST_HELD_CHUNK + i, tile->held[i]);
  }
  sync_warp();
}

// Finishes the pieces that are due once `rounds_done` of the next tile's `rounds` have started.
INLINE void finish_due_pieces(const Epilogue* epilogue, PendingTile* tile, uint rounds_done,
                              uint rounds) {
#pragma unroll 1
  while ((PIECES - tile->piece) * rounds > (rounds - rounds_done) * WAITING_PIECES) {
    finish_piece(epilogue, tile);
#pragma unroll
    for (int i = 0; i < HELD_CHUNKS; i++) {
      const int chunk = FIRST_HELD_CHUNK + i;
      if (tile->piece != (chunk - CHUNK_BUFFERS + 1) * CHUNK_PIECES) continue;
      stage_chunk(tile->held[i], chunk_buffer(tile, chunk));
      sync_warp();
    }
  }
}
#endif
