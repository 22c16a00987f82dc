// How a warp of matmul_wgmma writes its 16 rows of each slab.
//
// It cuts them into *chunks* of CHUNK_SPAN columns, and passes each through one of its
// CHUNK_BUFFERS in local memory, so that whole rows reach global memory together. TMA takes them
// from there if the output's rows are 16-byte aligned (ALIGNED_OUTPUT); else the warp does. No warp
// waits for another.
//
// With TRANSPOSED a chunk is transposed on its way into the buffer. All rows and columns below are
// those of the output.
#include "kernels/matmul/tensor_core_tasks.cl"
#include "kernels/matmul/wgmma_instruction.cl"

#define WARP_SPAN 16  // A warp's part of a slab.
#define CHUNK_ROWS (TRANSPOSED ? CHUNK_SPAN : WARP_SPAN)
#define CHUNK_COLUMNS (TRANSPOSED ? WARP_SPAN : CHUNK_SPAN)
#define CHUNK_ROW_BYTES (CHUNK_COLUMNS * OUT_BYTES)
#define CHUNK_BYTES (CHUNK_ROWS * CHUNK_ROW_BYTES)
#define CHUNK_WORDS (CHUNK_BYTES / 4 / 32)  // For each lane.
#define SLAB_CHUNKS (TILE_N / CHUNK_SPAN)
#define CHUNKS (SLABS * SLAB_CHUNKS)

// Where a warp's first chunk of a tile starts in its matrix.
INLINE index_t first_of_warp(const Task* task, uint warp) {
  return task->row + (int)(warp / 4 * SLABS * SLAB_ROWS + warp % 4 * WARP_SPAN);
}

INLINE index_t corner_row(const Task* task, uint warp) {
  return TRANSPOSED ? task->column : first_of_warp(task, warp);
}

INLINE index_t corner_column(const Task* task, uint warp) {
  return TRANSPOSED ? first_of_warp(task, warp) : task->column;
}

// How far from there a chunk starts.
INLINE int chunk_row(uint chunk) {
  return TRANSPOSED ? chunk % SLAB_CHUNKS * CHUNK_SPAN : chunk / SLAB_CHUNKS * SLAB_ROWS;
}

INLINE int chunk_column(uint chunk) {
  return TRANSPOSED ? chunk / SLAB_CHUNKS * SLAB_ROWS : chunk % SLAB_CHUNKS * CHUNK_SPAN;
}

typedef struct {
  global out_t* data;
  const TensorView* view;
  ulong map;
  uint buffers;
  uint next_buffer;
  // The warp's corner of the tile that it is writing.
  index_t row;
  index_t column;
  index_t matrix;
} Writer;

// Float accumulators must never be reinterpreted as integers: NVIDIA's compiler then keeps them in
// integer registers and copies them there while a multiplication is still writing them.
#if OUT_BYTES == 4
typedef sum_t word_t;
#else
typedef uint word_t;
#endif

// Converts a chunk's accumulators to the output's dtype.
INLINE void round_chunk(const sum_t* sums, int chunk, word_t* words) {
  const sum_t* from = sums + chunk * CHUNK_SPAN / 2;
#pragma unroll
  for (int i = 0; i < CHUNK_WORDS; i++) {
#if OUT_BYTES == 2
    ROUND_PAIR(TEXT(OUT), words[i], from[2 * i], from[2 * i + 1]);
#else
    words[i] = from[i];
#endif
  }
}

INLINE void stage_chunk(const word_t* words, uint buffer) {
  const uint lane = lane_id();
#if OUT_BYTES == 2
  // Four 8 x 8 blocks at a time. Each lane gives the address of one row of one block.
#pragma unroll
  for (int i = 0; i < CHUNK_WORDS; i += 4) {
#if TRANSPOSED
#define STORE_BLOCKS "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16"
    const uint offset = (i * 4 + lane / 16 * 8 + lane % 8) * CHUNK_ROW_BYTES + lane / 8 % 2 * 16;
#else
#define STORE_BLOCKS "stmatrix.sync.aligned.m8n8.x4.shared.b16"
    const uint offset = lane % 16 * CHUNK_ROW_BYTES + lane / 16 * 16 + i * 8;
#endif
    PTX(STORE_BLOCKS " [%0], {%1, %2, %3, %4};" ::"r"(buffer + swizzled(offset, CHUNK_ROW_BYTES)),
        "r"(words[i]), "r"(words[i + 1]), "r"(words[i + 2]), "r"(words[i + 3])
        : "memory");
  }
#elif TRANSPOSED
#pragma unroll
  for (int i = 0; i < CHUNK_WORDS; i++) {
    const uint offset =
        (i / 4 * 8 + lane % 4 * 2 + i % 2) * CHUNK_ROW_BYTES + (i / 2 % 2 * 8 + lane / 4) * 4;
    PTX("st.shared." PTX_SUM " [%0], %1;" ::"r"(buffer + swizzled(offset, CHUNK_ROW_BYTES)),
        SUM_REGISTER(words[i])
        : "memory");
  }
#else
#pragma unroll
  for (int i = 0; i < CHUNK_WORDS; i += 2) {
    const uint offset = (lane / 4 + i % 4 * 4) * CHUNK_ROW_BYTES + i / 4 * 32 + lane % 4 * 8;
    PTX("st.shared.v2." PTX_SUM
        " [%0], {%1, %2};" ::"r"(buffer + swizzled(offset, CHUNK_ROW_BYTES)),
        SUM_REGISTER(words[i]), SUM_REGISTER(words[i + 1])
        : "memory");
  }
#endif
}

#if !ALIGNED_OUTPUT
// Copies a staged chunk out, with neighbouring lanes on neighbouring columns.
INLINE void copy_chunk(const Writer* writer, uint buffer, index_t row, index_t column) {
  const int lanes_across = min(CHUNK_COLUMNS, 32);
  const int first_row = lane_id() / lanes_across;
  const int first_column = lane_id() % lanes_across;
  const index_t n = writer->view->sizes[0];
  const index_t m = writer->view->sizes[1];
  const int rows = min(m - row, (index_t)CHUNK_ROWS);
  global out_t* to = writer->data + (writer->matrix * m + row + first_row) * n + column;
#pragma unroll 4
  for (int i = first_row; i < rows; i += 32 / lanes_across) {
#pragma unroll
    for (int across = 0; across < CHUNK_COLUMNS; across += 32) {
      const int j = first_column + across;
      const uint offset = swizzled(i * CHUNK_ROW_BYTES + j * OUT_BYTES, CHUNK_ROW_BYTES);
      const out_t value = *(local const out_t*)(ulong)(buffer + offset);
      if (column + j < n) to[j] = value;
    }
    to += 32 / lanes_across * n;
  }
}
#endif

INLINE void write_chunk(Writer* writer, uint chunk, const word_t* words) {
  const index_t row = writer->row + chunk_row(chunk);
  const index_t column = writer->column + chunk_column(chunk);
  if (row >= writer->view->sizes[1] || column >= writer->view->sizes[0]) return;
  const uint buffer = writer->buffers + writer->next_buffer * CHUNK_BYTES;
  writer->next_buffer = writer->next_buffer + 1 == CHUNK_BUFFERS ? 0 : writer->next_buffer + 1;

#if ALIGNED_OUTPUT
  AWAIT_STORES(CHUNK_BUFFERS - 1);
  sync_warp();
  stage_chunk(words, buffer);
  fence_for_copies();
  sync_warp();
  if (elected()) store_box(buffer, writer->map, column, row, writer->matrix);
#else
  stage_chunk(words, buffer);
  sync_warp();
  copy_chunk(writer, buffer, row, column);
  sync_warp();
#endif
}

INLINE void write_tile(Writer* writer, const sum_t* sums) {
#pragma unroll
  for (int chunk = 0; chunk < CHUNKS; chunk++) {
    word_t words[CHUNK_WORDS];
    round_chunk(sums, chunk, words);
    write_chunk(writer, chunk, words);
  }
}
