// The host's side of packets.cl.
#ifndef ROOFTUNE_KERNELS_MATMUL_PACKETS_H_
#define ROOFTUNE_KERNELS_MATMUL_PACKETS_H_

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "kernels/matmul/problem.h"

namespace rooftune {

// The most elements, up to `limit`, that each packet of an operand can hold. Packets run along
// depth if the operand is depth-major, and else along outer; none is ragged.
inline int PacketWidth(const MatmulOperand& operand, DType dtype, int limit) {
  constexpr int kPacketBytes = 16;
  const int64_t length = operand.depth_major() ? operand.depth : operand.outer;
  return static_cast<int>(
      std::gcd(length, operand.AlignedWidth(std::min(limit, kPacketBytes / SizeOf(dtype)))));
}

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_MATMUL_PACKETS_H_
