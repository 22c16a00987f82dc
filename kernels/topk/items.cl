// A work-item for each split, with the best SLOTS entries sorted in registers: for a small k, and
// folds that are short or lie across memory.
//
// Splits are whole, aligned packets of WIDTH elements.
#include "kernels/topk/stage.cl"

typedef PACKET(in_t, WIDTH, PACKET_BYTES) Packet;

// Entries arrive from the last position to the first, so a newcomer wins every tie, also against
// an empty slot's merit of 0.
INLINE void insert(Entry* best, Entry entry) {
  if (entry.merit < best[SLOTS - 1].merit) return;
#pragma unroll
  for (int slot = SLOTS - 1; slot > 0; slot--) {
    const bool shifts = entry.merit >= best[slot - 1].merit;
    const bool changes = entry.merit >= best[slot].merit;
    best[slot].position = shifts    ? best[slot - 1].position
                          : changes ? entry.position
                                    : best[slot].position;
    best[slot].merit = max(best[slot].merit, min(entry.merit, best[slot - 1].merit));
  }
  best[0].position = entry.merit >= best[0].merit ? entry.position : best[0].position;
  best[0].merit = max(best[0].merit, entry.merit);
}

kernel void topk_items(STAGE_PARAMETERS, const Stage stage) {
  const index_t item = get_global_id(0);
  if (item >= stage.count * stage.splits) return;
  const Split split = split_of(&stage, item % stage.count, item / stage.count);

  Entry best[SLOTS] = {{0, 0}};
  for (index_t end = split.length; end > 0; end -= UNROLL * WIDTH) {
    Packet packets[UNROLL];
#pragma unroll
    for (int i = 0; i < UNROLL; i++) {
      const index_t at = max(end - (i + 1) * WIDTH, (index_t)0);
      LOAD_PACKET(PACKET_BYTES, packets[i], data + (split.first + at * stage.stride));
    }
#pragma unroll
    for (int i = 0; i < UNROLL; i++) {
      const index_t at = end - (i + 1) * WIDTH;
      if (at < 0) break;
#pragma unroll
      for (int lane = WIDTH - 1; lane >= 0; lane--) {
        const Entry entry = {merit_of(packets[i].lanes[lane]), at + lane};
        insert(best, entry);
      }
    }
  }

#pragma unroll
  for (int rank = 0; rank < SLOTS; rank++) {
    if (rank < stage.kept) deliver(BUFFERS, &stage, split, rank, best[rank].position);
  }
}
