// Declares a kernel whose groups have one work-item each, as the CPU routines' do:
//
//   SERIAL_KERNEL(name, (int a, int b), (a, b)) { ... GROUP_NUMBER ... }
//
// PoCL optimizes and emits a kernel three times: alone, and inlined into each of two launchers. So
// on a CPU the body is a function that they all call, which is compiled once. That function must
// not call get_group_id or the like, or PoCL inlines it all the same.
#include "kernels/tensor/dtype.cl"

#if ON_CPU
#define GROUP_NUMBER group_number
#define BODY_PARAMETERS(...) (size_t GROUP_NUMBER, __VA_ARGS__)
#define BODY_ARGUMENTS(...) (get_group_id(0), __VA_ARGS__)
#define SERIAL_KERNEL(name, parameters, arguments)                                       \
  static __attribute__((noinline)) void name##_body BODY_PARAMETERS parameters;          \
  GROUP_SIZE_IS(1) kernel void name parameters { name##_body BODY_ARGUMENTS arguments; } \
  static void name##_body BODY_PARAMETERS parameters
#else
#define GROUP_NUMBER get_group_id(0)
#define SERIAL_KERNEL(name, parameters, arguments) GROUP_SIZE_IS(1) kernel void name parameters
#endif
