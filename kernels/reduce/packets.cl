// Folding the input a packet at a time. The host defines WIDTH (lanes) and PACKET_BYTES.
#include "kernels/reduce/stages.cl"
#include "kernels/tensor/packet.cl"

typedef PACKET(in_t, WIDTH, PACKET_BYTES) Packet;

INLINE Packet load_packet(global const in_t* first) {
  Packet packet;
  LOAD_PACKET(PACKET_BYTES, packet, first);
  return packet;
}

// For a packet that lies along a run, and whose first lane has this index.
INLINE Partial fold_packet(Packet packet, index_t index, index_t index_stride) {
  Partial partial = lift(packet.lanes[0], 0);
#pragma unroll
  for (int lane = 1; lane < WIDTH; lane++) {
    partial = append(partial, lift(packet.lanes[lane], lane));
  }
#if INDEXED
  partial.index = index + partial.index * index_stride;
#endif
  return partial;
}
