// A part of an operand, as the CPU kernels take it.
#include "kernels/matmul/operands.cl"

typedef struct {
  global const in_t* start;
  index_t outer_stride;
  index_t depth_stride;
  int outer;
  int depth;
} Block;

INLINE Block block_of(global const in_t* matrix, const Operand* operand, index_t outer_at,
                      int outer, index_t depth_at, int depth) {
  return (Block){matrix + (outer_at * operand->outer_stride + depth_at * operand->depth_stride),
                 operand->outer_stride, operand->depth_stride, outer, depth};
}
