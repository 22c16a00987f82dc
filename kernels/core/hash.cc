#include "kernels/core/hash.h"

#include <xxhash.h>

#include "absl/strings/str_format.h"

namespace rooftune {

std::string HashOf(const std::vector<std::string_view>& parts) {
  XXH64_hash_t hash = 0;
  for (const std::string_view part : parts) {
    hash = XXH3_64bits_withSeed(part.data(), part.size(), hash);
  }
  return absl::StrFormat("%016x", hash);
}

}  // namespace rooftune
