// What must hold of anything that the daemon accepts. Each check aborts.
#ifndef ROOFTUNE_TESTS_FUZZ_INVARIANTS_H_
#define ROOFTUNE_TESTS_FUZZ_INVARIANTS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kernels/core/problem.h"

namespace rooftune {

void Require(bool holds, std::string_view what);

// Its first and last addresses, worked out with no overflow, lie within so many bytes.
void CheckWithin(const Layout& layout, int64_t buffer_bytes);

// Its text and its message read back as itself, and it can be planned or refused.
void CheckProblem(const Problem& problem);

inline std::string_view TextOf(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace rooftune

// Each target defines it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

#endif  // ROOFTUNE_TESTS_FUZZ_INVARIANTS_H_
