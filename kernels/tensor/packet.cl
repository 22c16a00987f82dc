// Neighbouring elements that move in one aligned access, whatever their type.
//
//   typedef PACKET(ushort, 8, 16) Packet;      8 lanes in 16 bytes; the size must be a literal
//   packet.bits = LOAD_BITS(16, data + at);    then packet.lanes[i]
//
// They move as words, because some compilers split a vector of narrow elements into many accesses.
#include "kernels/tensor/dtype.cl"

#define PACKET(type, width, bytes) \
  union {                          \
    BITS(bytes) bits;              \
    type lanes[width];             \
  }

#define LOAD_BITS(bytes, pointer) (*(global const BITS(bytes)*)(pointer))
#define STORE_BITS(bytes, pointer, bits) (*(global BITS(bytes)*)(pointer) = (bits))

#define BITS(bytes) JOIN(BITS_, bytes)
#define BITS_1 uchar
#define BITS_2 ushort
#define BITS_4 uint
#define BITS_8 uint2
#define BITS_16 uint4
#define BITS_32 uint8
#define BITS_64 uint16
