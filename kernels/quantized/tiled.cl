// The portable GPU product with quantized weights.
//
// A work-item keeps the sums of ROWS rows and four columns. It reads its weights straight from
// global memory and unpacks them in registers, while the group shares the activations through local
// memory. COLUMN_THREADS work-items lie across the columns. The others lie along k, each taking
// ITEM_DEPTH of every step, and add up their sums at the end.
#define WIDTH 4
#include "kernels/quantized/tasks.cl"
#include "kernels/quantized/unpack.cl"

#define ITEM_DEPTH 32
#define ITEM_LINES (ITEM_DEPTH / WORD_CODES)
#define DEPTH_THREADS (GROUP_SIZE / COLUMN_THREADS)
#define STEP_DEPTH (DEPTH_THREADS * ITEM_DEPTH)

// In quads. The padding keeps the work-items along k in different banks.
#define ITEM_PITCH (ROWS * ITEM_DEPTH / 4 + 1)
#define SHARED_QUADS \
  (DEPTH_THREADS * ITEM_PITCH > GROUP_SIZE ? DEPTH_THREADS * ITEM_PITCH : GROUP_SIZE)

// Widens a step of the activations, with zeros past their edges.
INLINE void share_step(global const in_t* data, const Operand* a, index_t first_row, index_t rows,
                       index_t first_depth, local float* shared) {
  for (uint i = get_local_id(0); i < ROWS * STEP_DEPTH; i += GROUP_SIZE) {
    const int row = i / STEP_DEPTH;
    const int p = i % STEP_DEPTH;
    float value = 0;
    if (first_row + row < rows && first_depth + p < a->depth) {
      value =
          to_accumulator(data[row_start(a, first_row + row) + (first_depth + p) * a->depth_stride]);
    }
    shared[p / ITEM_DEPTH * ITEM_PITCH * 4 + row * ITEM_DEPTH + p % ITEM_DEPTH] = value;
  }
}

// `groups` has the scales of each 16 of the depth.
INLINE void multiply_item(const words_t* words, const GroupScales* groups, local const float4* x,
                          float4* sums) {
#pragma unroll
  for (int p = 0; p < ITEM_DEPTH; p += 4) {
    float4 w[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      w[i] = unpack(words[line_of(p + i)], shift_of(p + i), &groups[p / 16]);
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      const float4 values = x[(row * ITEM_DEPTH + p) / 4];
      sums[row] += values.x * w[0];
      sums[row] += values.y * w[1];
      sums[row] += values.z * w[2];
      sums[row] += values.w * w[3];
    }
  }
}

GROUP_SIZE_IS(GROUP_SIZE)
kernel void quantized_tiled(global const in_t* a_data, const Operand a, global const uchar* tensor,
                            const Weights weights, global out_t* c, const TaskGrid grid,
                            const Prefetch prefetch EPILOGUE_PARAMETERS) {
  prefetch_operand(tensor, &prefetch);
  const Epilogue epilogue = OPEN_EPILOGUE;
  local float4 shared[SHARED_QUADS];
  const Task task = own_task(&grid, ROWS, 4 * COLUMN_THREADS);
  const int item = get_local_id(0);
  const int depth_thread = item / COLUMN_THREADS;
  const index_t column = task.column + item % COLUMN_THREADS * 4;

  // Past the edges, work-items read the last weights again, for zeros or for sums that nobody
  // takes.
  const index_t own_rows = min(column, (weights.rows - 1) / 4 * 4);
  const index_t last_depth = (weights.columns - 1) / ITEM_DEPTH * ITEM_DEPTH;

  await_earlier_kernels();
  float4 sums[ROWS] = {0};
  for (index_t step = task.first_step; step < task.first_step + task.steps; step++) {
    const index_t depth = min(step * STEP_DEPTH + depth_thread * ITEM_DEPTH, last_depth);
    global const uint* first = words_of(tensor, &weights, own_rows) + line_of(depth) * TILE_ROWS;
    words_t words[ITEM_LINES];
#pragma unroll
    for (int line = 0; line < ITEM_LINES; line++) {
      words[line] = *(global const words_t*)(first + line * TILE_ROWS);
    }
    GroupScales groups[2];
    groups[0] = groups[1] =
        load_scales(scale_of(tensor, &weights, own_rows, group_of(&weights, depth)));
    if (GROUP_DEPTH % ITEM_DEPTH != 0) {
      groups[1] = load_scales(scale_of(tensor, &weights, own_rows, group_of(&weights, depth + 16)));
    }
    share_step(a_data, &a, task.row, grid.rows, step * STEP_DEPTH, (local float*)shared);
    barrier(CLK_LOCAL_MEM_FENCE);
    multiply_item(words, groups, shared + depth_thread * ITEM_PITCH, sums);
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  // The loop is not unrolled, so that the epilogue appears once. Each trip moves the rows up.
#pragma unroll 1
  for (int row = 0; row < ROWS; row++) {
    float4 sum = sums[0];
#pragma unroll
    for (int i = 1; i < ROWS; i++) {
      sums[i - 1] = sums[i];
    }
    shared[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (depth_thread == 0) {
      for (int other = 1; other < DEPTH_THREADS; other++) {
        sum += shared[other * COLUMN_THREADS + item];
      }
      write_quad(&epilogue, &grid, &task, c, task.row + row, column, sum);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
