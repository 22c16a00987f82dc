// How the tensor cores' routines cut a product up. See tensor_cores.h for the host's side.
//
// The host defines TILE_M, TILE_N, STEP_SLICES, which are the slices in one *step* of a kernel's
// pipeline, and SLICES, those of them that one warp multiplies.
#include "kernels/matmul/epilogue.cl"
#include "kernels/matmul/tensor_cores.cl"

#define STEP_DEPTH (STEP_SLICES * SLICE_DEPTH)

// In a step a warp adds PRODUCTS products, each of slice a_slice(i) of A and slice b_slice(i) of B.
#if FORMAT == FORMAT_SPLIT
// The slices are pieces of the same 16 values of k (see pack.cl). Of their nine products, three are
// too small to matter. The tensor cores truncate each sum, so the products come smallest first, and
// a step starts from zero: only its last truncation then counts, and rounded additions sum the
// steps.
#define PRODUCTS 6
enum { HIGH, MIDDLE, LOW };

INLINE int a_slice(int product) {
  const int pieces[PRODUCTS] = {LOW, HIGH, MIDDLE, MIDDLE, HIGH, HIGH};
  return pieces[product];
}

INLINE int b_slice(int product) {
  const int pieces[PRODUCTS] = {HIGH, LOW, MIDDLE, HIGH, MIDDLE, HIGH};
  return pieces[product];
}
#else
#define PRODUCTS SLICES
INLINE int a_slice(int product) { return product; }
INLINE int b_slice(int product) { return product; }
#endif

// The instructions for 8-bit floats keep fewer bits of a sum than f32 has, so they too start from
// zero at least once a step. The error then grows with those terms, at most 128, and not with k.
#define SUMS_BY_STEP (FORMAT == FORMAT_SPLIT || IS_FLOAT8)

// How a product is cut into tasks. Each task is one tile of one matrix, over one range of k.
typedef struct {
  index_t tasks;
  index_t tiles_m;
  index_t tiles_n;
  index_t band;
  index_t batch;
  index_t steps;  // In all of k.
  index_t steps_per_task;
} Schedule;

typedef struct {
  index_t row;
  index_t column;
  index_t batch;
  index_t result;  // Which m x n matrix of the output, or of the partial results, it writes.
  index_t first_step;
  index_t steps;
} Task;

// Tasks go down the columns of a band of tile rows, so that those in flight share operands in L2.
// Every other band runs backwards, starting on the columns that the last one left in the cache.
// Unsigned divisions are the shorter ones, and with a short k they bound a persistent kernel.
INLINE Task task_at(const Schedule* schedule, index_t number) {
#if INDEX_BITS == 32
  typedef uint count_t;
#else
  typedef ulong count_t;
#endif
  const count_t tiles = schedule->tiles_m * schedule->tiles_n;
  const count_t band_tiles = schedule->band * schedule->tiles_n;
  const count_t result = number / tiles;
  const count_t band = number % tiles / band_tiles;
  const count_t in_band = number % tiles % band_tiles;
  const count_t height = min(schedule->band, schedule->tiles_m - (index_t)band * schedule->band);
  const count_t along = in_band / height;
  const count_t split = BATCH_RANK == 0 ? result : result / schedule->batch;

  Task task;
  task.row = (band * schedule->band + in_band % height) * TILE_M;
  task.column = (band % 2 == 0 ? along : schedule->tiles_n - 1 - along) * TILE_N;
  task.result = result;
  task.batch = BATCH_RANK == 0 ? 0 : result - split * schedule->batch;
  task.first_step = split * schedule->steps_per_task;
  task.steps = min(schedule->steps_per_task, schedule->steps - task.first_step);
  return task;
}
