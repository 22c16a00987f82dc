// The cumulative sum on a CPU.
//
// A task is one segment of a bundle of lines. If neighbouring lines are contiguous, a bundle has up
// to MOST_BUNDLED of them, which are summed side by side in SIMD. Otherwise it is one line.
//
// Either way the elements are summed in short runs that each start from zero, and a run's sums are
// then added to the carry. That rounds far less often than one running sum would, and lets the
// processor work on several runs at once.
#include "kernels/indexing/scan.cl"
#include "kernels/tensor/serial_kernel.cl"

#define RUN 16

// Returns the last sum.
INLINE acc_t scan_line(const Scan* scan, global const in_t* from, global out_t* to, index_t length,
                       acc_t carry, bool writes) {
  for (index_t first = 0; first < length; first += RUN) {
    const index_t end = min(first + RUN, length);
    acc_t sum = NOTHING;
    for (index_t i = first; i < end; i++) {
      sum += to_term(from[i * scan->from_stride]);
      if (writes) to[i * scan->to_stride] = to_output(carry + sum);
    }
    carry += sum;
  }
  return carry;
}

// Leaves the last sums in `carries`.
INLINE void scan_bundle(const Scan* scan, global const in_t* from, global out_t* to, index_t length,
                        int lines, acc_t* carries, bool writes) {
  acc_t sums[MOST_BUNDLED];
  for (index_t first = 0; first < length; first += RUN) {
    for (int line = 0; line < lines; line++) {
      sums[line] = NOTHING;
    }
    for (index_t i = first; i < min(first + RUN, length); i++) {
      for (int line = 0; line < lines; line++) {
        sums[line] += to_term(from[i * scan->from_stride + line]);
        if (writes) to[i * scan->to_stride + line] = to_output(carries[line] + sums[line]);
      }
    }
    for (int line = 0; line < lines; line++) {
      carries[line] += sums[line];
    }
  }
}

INLINE void scan_segment(global const in_t* data, global acc_t* totals, global out_t* out,
                         const Scan* scan, index_t first_line, int lines, index_t segment) {
  const index_t first = segment * scan->segment_length;
  const index_t length = min(scan->length - first, scan->segment_length);
  data += locate(&scan->shape, &scan->from_starts, first_line) + first * scan->from_stride;
  out += locate(&scan->shape, &scan->to_starts, first_line) + first * scan->to_stride;

  acc_t carries[MOST_BUNDLED];
  for (int line = 0; line < lines; line++) {
    carries[line] = carry_into(scan, totals, first_line + line, segment);
  }
  const bool writes = scan->phase == SCAN_SEGMENTS;
  if (lines == 1) {
    carries[0] = scan_line(scan, data, out, length, carries[0], writes);
  } else {
    scan_bundle(scan, data, out, length, lines, carries, writes);
  }
  for (int line = 0; line < lines; line++) {
    if (!writes) totals[(first_line + line) * scan->segments + segment] = carries[line];
    if (writes && scan->include_initial && segment == 0) out[line - scan->to_stride] = 0;
  }
}

// Bundles are cut from the innermost axis of the lines' shape.
SERIAL_KERNEL(scan_serial,
              (SCAN_PARAMETERS, index_t bundle_size, index_t tasks, index_t tasks_per_group),
              (data, totals, out, scan, bundle_size, tasks, tasks_per_group)) {
  const index_t side_by_side = scan.shape.sizes[0];
  const index_t bundles = (side_by_side + bundle_size - 1) / bundle_size;
  const index_t first_task = (index_t)GROUP_NUMBER * tasks_per_group;
  for (index_t task = first_task; task < min(first_task + tasks_per_group, tasks); task++) {
    if (scan.phase == SCAN_TOTALS) {
      for (index_t i = 1; i < scan.length; i++) {
        totals[task * scan.length + i] += totals[task * scan.length + i - 1];
      }
      continue;
    }
    const index_t bundle = task / scan.segments;
    const index_t along = bundle % bundles * bundle_size;
    scan_segment(data, totals, out, &scan, bundle / bundles * side_by_side + along,
                 min(bundle_size, side_by_side - along), task % scan.segments);
  }
}
