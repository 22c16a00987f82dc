#include "kernels/core/key.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace rooftune {

std::string KeyText(std::string_view family,
                    std::initializer_list<std::pair<const char*, int64_t>> sizes) {
  std::string text = std::string(family) + ":";
  for (const auto& [name, size] : sizes) {
    absl::StrAppend(&text, " ", name, "=", size);
  }
  return text;
}

std::string_view KeyFamily(std::string_view key) { return key.substr(0, key.find(':') + 1); }

KeyPosition PositionOf(std::string_view key) {
  KeyPosition position;
  for (size_t at = key.find('=', KeyFamily(key).size()); at != std::string_view::npos;
       at = key.find('=', at + 1)) {
    uint64_t size = 0;
    std::from_chars(key.data() + at + 1, key.data() + key.size(), size);
    position.push_back(static_cast<int8_t>(std::bit_width(size)));
  }
  return position;
}

int KeyDistance(const KeyPosition& a, const KeyPosition& b) {
  int distance = 0;
  for (size_t i = 0; i < std::min(a.size(), b.size()); i++) {
    distance += std::abs(a[i] - b[i]);
  }
  return distance;
}

}  // namespace rooftune
