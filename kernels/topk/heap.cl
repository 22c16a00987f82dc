// A work-item for each split, with a heap of its best elements: for a CPU, and as the fallback.
//
// The heap lives where the results go, so any k fits. Its root is the worst element kept. Few
// elements beat that, so a loop that the compiler turns into SIMD first asks if any in a BLOCK do.
//
// The host also defines DENSE: whether the stride is 1.
#include "kernels/tensor/serial_kernel.cl"
#include "kernels/topk/stage.cl"

typedef struct {
  global in_t* values;
  global long* positions;
  index_t stride;
} Heap;

INLINE Entry node_at(Heap heap, index_t node) {
  const Entry entry = {sort_key_of(heap.values[node * heap.stride]),
                       heap.positions[node * heap.stride]};
  return entry;
}

INLINE void set_node(Heap heap, index_t node, in_t value, index_t position) {
  heap.values[node * heap.stride] = value;
  heap.positions[node * heap.stride] = position;
}

INLINE void copy_node(Heap heap, index_t to, index_t from) {
  set_node(heap, to, heap.values[from * heap.stride], heap.positions[from * heap.stride]);
}

// Puts an element in place of `node`, and sifts it down below those that are worse.
static void sift_down(Heap heap, index_t size, index_t node, in_t value, index_t position) {
  const Entry entry = {sort_key_of(value), position};
  for (index_t child = 2 * node + 1; child < size; child = 2 * node + 1) {
    if (child + 1 < size && precedes(node_at(heap, child), node_at(heap, child + 1))) child++;
    if (!precedes(entry, node_at(heap, child))) break;
    copy_node(heap, node, child);
    node = child;
  }
  set_node(heap, node, value, position);
}

INLINE sort_key_t best_of_block(global const in_t* first, index_t stride) {
  sort_key_t best = 0;
  for (int i = 0; i < BLOCK; i++) {
    const sort_key_t key = sort_key_of(first[i * stride]);
    best = key > best ? key : best;
  }
  return best;
}

INLINE void keep_best(Heap heap, index_t size, global const in_t* first, index_t stride,
                      index_t length) {
  for (index_t node = size - 1; node >= 0; node--) {
    sift_down(heap, size, node, first[node * stride], node);
  }
  sort_key_t worst = node_at(heap, 0).key;
  for (index_t block = size; block < length; block += BLOCK) {
    const index_t end = min(block + BLOCK, length);
    if (end - block == BLOCK && best_of_block(first + block * stride, stride) <= worst) continue;
    for (index_t position = block; position < end; position++) {
      if (sort_key_of(first[position * stride]) <= worst) continue;
      sift_down(heap, size, 0, first[position * stride], position);
      worst = node_at(heap, 0).key;
    }
  }
}

SERIAL_KERNEL(topk_heap, (STAGE_PARAMETERS, const Stage stage, index_t tasks_per_group),
              (BUFFERS, stage, tasks_per_group)) {
  const index_t first_task = (index_t)GROUP_NUMBER * tasks_per_group;
  const index_t end_task = min(first_task + tasks_per_group, stage.count * stage.splits);
  for (index_t task = first_task; task < end_task; task++) {
    const Split split = split_of(&stage, task / stage.splits, task % stage.splits);
    const Heap heap = {values + split.place, indices + split.place, stage.result_stride};
    keep_best(heap, stage.kept, data + split.first, DENSE ? 1 : stage.stride, split.length);

    // A heap sort: the worst is removed first, and goes where the last node was.
    for (index_t rank = stage.kept - 1; rank >= 0; rank--) {
      const index_t position = heap.positions[0];
      sift_down(heap, rank, 0, heap.values[rank * heap.stride], heap.positions[rank * heap.stride]);
      write_result(BUFFERS, &stage, split, rank, position);
    }
  }
}
