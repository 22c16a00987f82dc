// A stand-in for libcuda.so.1, so that the CUDA launcher can be tested without a GPU.
//
// Its device memory is the host's. Commands wait in a queue until something synchronizes, as on a
// real device. It has three kernels: `add(int* x, int n)` adds n to an element of x for each
// thread, `add_mapped` does so to the data of its tensor map 1, and `fault()` leaves the context
// unusable.
#ifndef ROOFTUNE_TESTS_SUPPORT_CUDA_STAND_IN_STAND_IN_H_
#define ROOFTUNE_TESTS_SUPPORT_CUDA_STAND_IN_STAND_IN_H_

#include <array>
#include <cstddef>
#include <cstdint>

// The library exports one of these as `stand_in_state`.
struct StandInState {
  static constexpr size_t kMemoryBytes = 1 << 20;  // The largest allocation.
  static constexpr unsigned char kUuid = 7;        // Each byte of the second device's UUID.

  int live_objects = 0;
  int plain_launches = 0;
  int graph_launches = 0;
  int node_updates = 0;
  int programmatic_edges = 0;
  int frees_with_work_queued = 0;
  bool faulted = false;
  // Of the latest tensor map: its type, swizzle, three sizes, two strides and three box sizes.
  std::array<uint64_t, 10> encoded = {};
};

#endif  // ROOFTUNE_TESTS_SUPPORT_CUDA_STAND_IN_STAND_IN_H_
