// What the element-wise kernels share: their types, and access to a few neighbouring elements.
//
// The host defines IN, WORK and OUT (dtypes), WIDTH (the lanes of a packet), and IN_BYTES and
// OUT_BYTES (the packets' sizes).
#include "kernels/tensor/axes.cl"
#include "kernels/tensor/convert.cl"
#include "kernels/tensor/packet.cl"

typedef STORED(IN) in_t;
typedef VALUE(WORK) work_t;
typedef STORED(OUT) out_t;
typedef PACKET(in_t, WIDTH, IN_BYTES) InPacket;
typedef PACKET(out_t, WIDTH, OUT_BYTES) OutPacket;

// How a tensor's elements follow each other along a row. This is an argument rather than a macro:
// the branch on it is uniform and cheap, and one program then serves every view.
typedef struct {
  index_t stride;
  index_t aligned;  // Whether the stride is 1 and every packet is aligned.
} Access;

// Reads `count` lanes from `first` on. The other lanes repeat the last of those.
#define DEFINE_LOAD(name, Packet, type, bytes)                             \
  INLINE Packet name(global const type* first, Access access, int count) { \
    Packet packet;                                                         \
    if (access.aligned && count == WIDTH) {                                \
      packet.bits = LOAD_BITS(bytes, first);                               \
    } else {                                                               \
      _Pragma("unroll") for (int lane = 0; lane < WIDTH; lane++) {         \
        packet.lanes[lane] = first[min(lane, count - 1) * access.stride];  \
      }                                                                    \
    }                                                                      \
    return packet;                                                         \
  }

DEFINE_LOAD(load_packet, InPacket, in_t, IN_BYTES)

INLINE void store_packet(global out_t* first, Access access, int count, OutPacket packet) {
  if (access.aligned && count == WIDTH) {
    STORE_BITS(OUT_BYTES, first, packet.bits);
  } else {
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
      if (lane < count) first[lane * access.stride] = packet.lanes[lane];
    }
  }
}

INLINE work_t to_work(in_t stored) { return CONVERT(IN, WORK, WIDEN(IN, stored)); }

INLINE out_t to_output(work_t value) { return NARROW(OUT, CONVERT(WORK, OUT, value)); }
