// A work-item for each split, for a large k on a CPU. Its time is linear in the length and in k.
//
// 1. A radix select decides the digits of a threshold from the highest, until at most `room`
//    elements reach it. `room` is a little more than k, which usually saves the last pass.
// 2. Those elements are collected in the order of their positions. If all digits are decided and
//    they are still too many, the surplus are ties, and the last of those are dropped.
// 3. A radix sort orders them from the lowest digit up. It is stable, so ties stay in order.
//
// The host also defines DENSE: whether the stride is 1.
#include "kernels/tensor/serial_kernel.cl"
#include "kernels/topk/stage.cl"

#define KEY_BITS (8 * (int)sizeof(sort_key_t))
#define MOST_DIGIT_BITS 11
#define BLOCK 256  // Keys are computed this many at a time, in a loop that becomes SIMD.

typedef struct {
  sort_key_t key;
  uint position;
} Candidate;

typedef struct {
  global const in_t* first;
  index_t stride;
  index_t length;
} Elements;

// An element reaches it if its key, under the mask, is at least `key`.
typedef struct {
  sort_key_t key;
  sort_key_t mask;
  uint better;  // How many elements exceed it.
} Threshold;

// Clearing and summing the bins would take most of the time of a short list with wide digits.
INLINE int digit_bits_for(index_t count) { return count < 8192 ? 8 : MOST_DIGIT_BITS; }

INLINE void clear_bins(uint* bins, int bits) {
  for (int bin = 0; bin < 1 << bits; bin++) {
    bins[bin] = 0;
  }
}

// Returns how many there are.
INLINE int load_keys(Elements elements, index_t block, sort_key_t* keys) {
  const int count = min(elements.length - block, (index_t)BLOCK);
  for (int i = 0; i < count; i++) {
    keys[i] = sort_key_of(elements.first[(block + i) * elements.stride]);
  }
  return count;
}

INLINE Threshold find_threshold(Elements elements, uint kept, uint room, uint* bins) {
  Threshold threshold = {0, 0, 0};
  uint matching = elements.length;
  for (int shift = KEY_BITS; shift > 0 && threshold.better + matching > room;) {
    const int bits = min(shift, digit_bits_for(elements.length));
    const uint digit_mask = (1u << bits) - 1;
    shift -= bits;
    clear_bins(bins, bits);
    for (index_t block = 0; block < elements.length; block += BLOCK) {
      sort_key_t keys[BLOCK];
      const int count = load_keys(elements, block, keys);
      for (int i = 0; i < count; i++) {
        bins[keys[i] >> shift & digit_mask] += (keys[i] & threshold.mask) == threshold.key;
      }
    }
    uint digit = digit_mask;
    for (; threshold.better + bins[digit] < kept; digit--) {
      threshold.better += bins[digit];
    }
    matching = bins[digit];
    threshold.key |= (sort_key_t)digit << shift;
    threshold.mask |= (sort_key_t)digit_mask << shift;
  }
  return threshold;
}

// Returns how many it collected. It writes every element and keeps only some, which needs no
// branch, but one place more than `room`.
INLINE uint collect(Elements elements, Threshold threshold, uint room, global Candidate* list) {
  uint collected = 0;
  uint matches_left = room - threshold.better;
  for (index_t block = 0; block < elements.length; block += BLOCK) {
    sort_key_t keys[BLOCK];
    const int count = load_keys(elements, block, keys);
    for (int i = 0; i < count; i++) {
      const sort_key_t decided = keys[i] & threshold.mask;
      const uint matches = (decided == threshold.key) & (matches_left > 0);
      list[collected] = (Candidate){keys[i], block + i};
      collected += (decided > threshold.key) | matches;
      matches_left -= matches;
    }
  }
  return collected;
}

// Moves the candidates back and forth between two lists, and returns the one that ends up sorted.
INLINE global Candidate* sort_candidates(global Candidate* from, global Candidate* to, uint count,
                                         uint* bins) {
  const int bits = digit_bits_for(count);
  const uint digit_mask = (1u << bits) - 1;
  for (int shift = 0; shift < KEY_BITS; shift += bits) {
    clear_bins(bins, bits);
    for (uint i = 0; i < count; i++) {
      bins[~from[i].key >> shift & digit_mask]++;
    }
    if (bins[~from[0].key >> shift & digit_mask] == count) continue;
    uint start = 0;
    for (uint bin = 0; bin <= digit_mask; bin++) {
      const uint size = bins[bin];
      bins[bin] = start;
      start += size;
    }
    for (uint i = 0; i < count; i++) {
      to[bins[~from[i].key >> shift & digit_mask]++] = from[i];
    }
    global Candidate* const sorted = to;
    to = from;
    from = sorted;
  }
  return from;
}

// `lists` is scratch for two lists of room + 1 candidates for each group.
SERIAL_KERNEL(topk_radix,
              (STAGE_PARAMETERS, const Stage stage, global Candidate* lists, index_t room,
               index_t tasks_per_group),
              (BUFFERS, stage, lists, room, tasks_per_group)) {
  uint bins[1 << MOST_DIGIT_BITS];
  global Candidate* list = lists + (index_t)GROUP_NUMBER * 2 * (room + 1);
  const index_t first_task = (index_t)GROUP_NUMBER * tasks_per_group;
  const index_t end_task = min(first_task + tasks_per_group, stage.count * stage.splits);
  for (index_t task = first_task; task < end_task; task++) {
    const Split split = split_of(&stage, task / stage.splits, task % stage.splits);
    const Elements elements = {data + split.first, DENSE ? 1 : stage.stride, split.length};
    const Threshold threshold = find_threshold(elements, stage.kept, room, bins);
    const uint count = collect(elements, threshold, room, list);
    global const Candidate* sorted = sort_candidates(list, list + room + 1, count, bins);
    for (index_t rank = 0; rank < stage.kept; rank++) {
      write_result(BUFFERS, &stage, split, rank, sorted[rank].position);
    }
  }
}
