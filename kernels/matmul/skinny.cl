// The GPU matmul for m or n up to about 32, where the time goes into reading the wide operand.
//
// The wide operand goes straight from global memory into registers, once, in the widest packets
// that its layout allows. A group of COLUMN_THREADS x DEPTH_THREADS work-items takes TILE_COLUMNS
// columns, and moves along k in steps of STEP_DEPTH. In each step a work-item takes COLUMNS x DEPTH
// elements and multiplies them with all ROWS rows of the narrow operand. At the end, the work-items
// that share a column add up their sums through local memory, in a fixed order.
//
// Rows and columns past the end repeat the last ones, and are never stored.
#include "kernels/matmul/early_start.cl"
#include "kernels/matmul/packets.cl"
#include "kernels/matmul/quads.cl"
#include "kernels/matmul/task_grid.cl"

#define DEPTH_THREADS (GROUP_SIZE / COLUMN_THREADS)
#define TILE_COLUMNS (COLUMN_THREADS * COLUMNS)
#define STEP_DEPTH (DEPTH_THREADS * DEPTH)

// A packet spans PACKET_COLUMNS x PACKET_DEPTH elements. A work-item's elements come in runs of
// PACKET_COLUMNS along the columns and of DEPTH_RUN along k, assigned to the work-items
// round-robin.
#define PACKET_COLUMNS (WIDE_DEPTH_MAJOR ? 1 : WIDTH)
#define PACKET_DEPTH (WIDE_DEPTH_MAJOR ? WIDTH : 1)
#define DEPTH_RUN (WIDE_DEPTH_MAJOR ? WIDTH : DEPTH)

// The sums go through local memory PASS_ROWS rows at a time.
#define MOST_PASS_ROWS (COLUMNS > 4 ? 2 : 4)
#define PASS_ROWS (ROWS < MOST_PASS_ROWS ? ROWS : MOST_PASS_ROWS)
#define SUMS_PITCH (PASS_ROWS * TILE_COLUMNS + 1)
#define SUMS_SIZE (DEPTH_THREADS * SUMS_PITCH)

// A work-item's place among the COLUMN_THREADS (x) and the DEPTH_THREADS (y). Neighbours read
// neighbouring addresses.
INLINE uint2 thread_position(void) {
  const uint item = get_local_id(0);
#if WIDE_DEPTH_MAJOR
  return (uint2)(item / DEPTH_THREADS, item % DEPTH_THREADS);
#else
  return (uint2)(item % COLUMN_THREADS, item / COLUMN_THREADS);
#endif
}

// Where in the tile this work-item's column number c is.
INLINE int column_in_tile(int c) {
  return thread_position().x * PACKET_COLUMNS +
         (c / PACKET_COLUMNS * COLUMN_THREADS * PACKET_COLUMNS + c % PACKET_COLUMNS);
}

// Where in the step its depth number d is: own_depth() + depth_after_own(d).
INLINE int own_depth(void) { return thread_position().y * DEPTH_RUN; }
INLINE int depth_after_own(int d) {
  return d / DEPTH_RUN * DEPTH_THREADS * DEPTH_RUN + d % DEPTH_RUN;
}

// A work-item's share of one step of the wide operand.
typedef struct {
  Packet packets[COLUMNS / PACKET_COLUMNS][DEPTH / PACKET_DEPTH];
} WideStep;

// Starts to read the step that begins at `first` along k. A ragged one has zeros past the end.
INLINE void fetch_wide(const Task* task, const Operand* wide, index_t first, bool ragged,
                       WideStep* step) {
  const index_t stride = WIDE_DEPTH_MAJOR ? 1 : wide->depth_stride;
  const index_t own = first + own_depth();
#pragma unroll
  for (int c = 0; c < COLUMNS; c += PACKET_COLUMNS) {
    const int column = min(column_in_tile(c), task->columns - PACKET_COLUMNS);
    global const in_t* from = task->column_data + column * wide->outer_stride + own * (long)stride;
#pragma unroll
    for (int d = 0; d < DEPTH; d += PACKET_DEPTH) {
      Packet packet = zero_packet();
      if (!ragged || own + depth_after_own(d) < task->depth) {
        packet = load_packet(from + depth_after_own(d) * stride, WIDTH);
      }
      step->packets[c / PACKET_COLUMNS][d / PACKET_DEPTH] = packet;
    }
  }
}

// Adds `factor` times the step's depth number d to a row of sums. Rows alternate in direction, in
// the zigzag that tiled.cl explains.
INLINE void multiply_row(acc_t factor, const WideStep* step, int d, int row,
                         acc_t sums[ROWS][COLUMNS]) {
#pragma unroll
  for (int j = 0; j < COLUMNS; j++) {
    const int c = row % 2 == 0 ? j : COLUMNS - 1 - j;
    const Packet* packet = &step->packets[c / PACKET_COLUMNS][d / PACKET_DEPTH];
    sums[row][c] += factor * packet_element(packet, c % PACKET_COLUMNS + d % PACKET_DEPTH);
  }
}

#if SHARE_NARROW

// The group shares each step of the narrow operand through local memory, widened: element (row, p)
// is at row * NARROW_PITCH + p. While one step is multiplied, the next is loading.
#define NARROW_PITCH (STEP_DEPTH + 4)
#define NARROW_SIZE (ROWS * NARROW_PITCH)
#define NARROW_PER_ITEM ((ROWS * STEP_DEPTH + GROUP_SIZE - 1) / GROUP_SIZE)
#define LOCAL_SIZE (2 * NARROW_SIZE > SUMS_SIZE ? 2 * NARROW_SIZE : SUMS_SIZE)

// The (row, depth) of element number `number` of one step of the narrow operand. Each bit of the
// number goes to one bit of the result, so sums of disjoint numbers give sums of positions.
INLINE int2 narrow_position(uint number) {
#if NARROW_DEPTH_MAJOR
  return (int2)(number / STEP_DEPTH, number % STEP_DEPTH);
#else
  return (int2)(number % ROWS, number / ROWS);
#endif
}

INLINE bool has_narrow_elements(void) {
  return ROWS * STEP_DEPTH >= GROUP_SIZE || (uint)get_local_id(0) < ROWS * STEP_DEPTH;
}

typedef struct {
  WideStep wide;
  WORD narrow[NARROW_PER_ITEM];
} Step;

INLINE void fetch_step(const Task* task, const Operand* narrow, const Operand* wide, index_t first,
                       bool ragged, Step* step) {
  const index_t stride = NARROW_DEPTH_MAJOR ? 1 : narrow->depth_stride;
  const int2 own = narrow_position(get_local_id(0));
  // What is past the end repeats the last element, and store_narrow drops it. These reads have no
  // condition, which could make each wait for the one before.
#pragma unroll
  for (int j = 0; j < NARROW_PER_ITEM; j++) {
    const int2 position = own + narrow_position(j * GROUP_SIZE);
    const index_t row = min((index_t)position.x, task->rows - 1);
    const index_t p = first + position.y % STEP_DEPTH;
    step->narrow[j] = task->row_data[row * narrow->outer_stride +
                                     (ragged ? min(p, task->depth - 1) : p) * stride];
  }
  fetch_wide(task, wide, first, ragged, &step->wide);
}

// Writes zeros from `depth` on.
INLINE void store_narrow(const Step* step, bool ragged, index_t depth, local acc_t* buffer) {
  if (!has_narrow_elements()) return;
  const int2 own = narrow_position(get_local_id(0));
  local acc_t* to = buffer + (own.x * NARROW_PITCH + own.y);
#pragma unroll
  for (int j = 0; j < NARROW_PER_ITEM; j++) {
    const int2 after = narrow_position(j * GROUP_SIZE);
    const bool inside = !ragged || own.y + after.y < depth;
    to[after.x * NARROW_PITCH + after.y] = inside ? to_accumulator(step->narrow[j]) : 0;
  }
}

// This work-item's depths d to d + 3 of one row in local memory.
INLINE acc4_t narrow_quad(local const acc_t* row, int d) {
  local const acc_t* own = row + own_depth();
#if DEPTH_RUN % 4 == 0
  return *(local const acc4_t*)(own + depth_after_own(d));
#else
  return (acc4_t)(own[depth_after_own(d)], own[depth_after_own(d + 1)], own[depth_after_own(d + 2)],
                  own[depth_after_own(d + 3)]);
#endif
}

INLINE void multiply_step(const WideStep* step, local const acc_t* buffer,
                          acc_t sums[ROWS][COLUMNS]) {
#pragma unroll
  for (int d = 0; d < DEPTH; d += 4) {
#pragma unroll
    for (int first_row = 0; first_row < ROWS; first_row += PASS_ROWS) {
#pragma unroll
      for (int i = 0; i < 4 * PASS_ROWS; i++) {
        const int row = first_row + i % PASS_ROWS;
        const acc4_t quad = narrow_quad(buffer + row * NARROW_PITCH, d);
        multiply_row(quad_element(quad, i / PASS_ROWS), step, d + i / PASS_ROWS, row, sums);
      }
    }
  }
}

// The last step, which may be ragged, is taken first. That leaves the loop without a bounds check.
INLINE void accumulate(const Task* task, const Operand* narrow, const Operand* wide,
                       local acc_t* shared, acc_t sums[ROWS][COLUMNS]) {
  const index_t whole_depth = (task->depth - 1) / STEP_DEPTH * STEP_DEPTH;  // 0 if k is.
  Step current = {0};
  Step next = {0};
  if (task->depth > 0) fetch_step(task, narrow, wide, whole_depth, true, &current);
  if (whole_depth > 0) fetch_step(task, narrow, wide, 0, false, &next);
  store_narrow(&current, true, task->depth - whole_depth, shared);
  barrier(CLK_LOCAL_MEM_FENCE);

  // The loop ends with the reads from global memory, where a compiler cannot move them down to
  // their first use.
  uint buffer = 0;
#pragma unroll 1
  for (index_t next_at = 0; next_at <= whole_depth; next_at += STEP_DEPTH) {
    multiply_step(&current.wide, shared + buffer, sums);
    buffer ^= NARROW_SIZE;
    current = next;
    store_narrow(&current, false, STEP_DEPTH, shared + buffer);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (next_at + STEP_DEPTH < whole_depth) {
      fetch_step(task, narrow, wide, next_at + STEP_DEPTH, false, &next);
    }
  }
}

#else

// With very few rows, each work-item can afford to read the narrow operand itself, from cache, in
// packets of NARROW_WIDTH. That takes no barrier and few registers, so many groups hide the
// latency.
#define LOCAL_SIZE SUMS_SIZE

INLINE void take_step(const Task* task, const Operand* narrow, const Operand* wide, index_t first,
                      bool ragged, acc_t sums[ROWS][COLUMNS]) {
  const index_t stride = NARROW_DEPTH_MAJOR ? 1 : narrow->depth_stride;
  Packet factors[ROWS][DEPTH / NARROW_WIDTH];
#pragma unroll
  for (int row = 0; row < ROWS; row++) {
    const index_t start = min((index_t)row, task->rows - 1) * narrow->outer_stride;
#pragma unroll
    for (int d = 0; d < DEPTH; d += NARROW_WIDTH) {
      const index_t p = first + own_depth() + depth_after_own(d);
      Packet packet = zero_packet();
      if (!ragged || p < task->depth) {
        packet = load_packet(task->row_data + start + p * stride, NARROW_WIDTH);
      }
      factors[row][d / NARROW_WIDTH] = packet;
    }
  }
  WideStep step;
  fetch_wide(task, wide, first, ragged, &step);
#pragma unroll
  for (int i = 0; i < DEPTH * ROWS; i++) {
    const int d = i / ROWS;
    const Packet* packet = &factors[i % ROWS][d / NARROW_WIDTH];
    multiply_row(packet_element(packet, d % NARROW_WIDTH), &step, d, i % ROWS, sums);
  }
}

INLINE void accumulate(const Task* task, const Operand* narrow, const Operand* wide,
                       local acc_t* shared, acc_t sums[ROWS][COLUMNS]) {
  index_t first = 0;
#pragma unroll 1
  for (; first + STEP_DEPTH <= task->depth; first += STEP_DEPTH) {
    take_step(task, narrow, wide, first, false, sums);
  }
  if (first < task->depth) take_step(task, narrow, wide, first, true, sums);
}

#endif

// Adds up PASS_ROWS rows from `first_row` on over the DEPTH_THREADS, and stores them.
INLINE void store_rows(acc_t sums[ROWS][COLUMNS], int first_row, const TaskGrid* grid,
                       const Task* task, local acc_t* shared, global result_t* results,
                       const Epilogue* epilogue) {
  local acc_t* own = shared + thread_position().y * SUMS_PITCH;
#pragma unroll
  for (int row = 0; row < PASS_ROWS; row++) {
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
      own[row * TILE_COLUMNS + column_in_tile(c)] = sums[first_row + row][c];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
  for (uint at = get_local_id(0); at < PASS_ROWS * TILE_COLUMNS; at += GROUP_SIZE) {
    acc_t sum = 0;
#pragma unroll 8
    for (int y = 0; y < DEPTH_THREADS; y++) {
      sum += shared[y * SUMS_PITCH + at];
    }
    const int row = first_row + at / TILE_COLUMNS;
    const int column = at % TILE_COLUMNS;
    if (row < task->rows && column < task->columns) {
      store_result(grid, task, row, column, sum, results, epilogue);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

GROUP_SIZE_IS(GROUP_SIZE)
kernel void matmul_skinny(global const in_t* restrict narrow_data, const Operand narrow,
                          global const in_t* restrict wide_data, const Operand wide,
                          global result_t* restrict results, const TaskGrid grid,
                          const Prefetch prefetch EPILOGUE_PARAMETERS) {
  prefetch_operand(wide_data, &prefetch);
  const Epilogue epilogue = OPEN_EPILOGUE;
  local acc4_t shared_quads[(LOCAL_SIZE + 3) / 4];
  local acc_t* shared = (local acc_t*)shared_quads;
  const Task task = find_task(&grid, get_group_id(0), narrow_data, &narrow, wide_data, &wide);
  await_earlier_kernels();
  acc_t sums[ROWS][COLUMNS] = {0};
  accumulate(&task, &narrow, &wide, shared, sums);
#pragma unroll
  for (int row = 0; row < ROWS; row += PASS_ROWS) {
    store_rows(sums, row, &grid, &task, shared, results, &epilogue);
  }
}
