#include "kernels/core/key.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "absl/strings/str_cat.h"

namespace rooftune {
namespace {

std::vector<double> LogSizes(std::string_view key) {
  const std::string sizes(key.substr(KeyFamily(key).size()));
  std::vector<double> logs;
  for (size_t at = sizes.find('='); at != std::string::npos; at = sizes.find('=', at + 1)) {
    logs.push_back(std::log2(std::max(std::strtod(&sizes[at + 1], nullptr), 0.5)));
  }
  return logs;
}

}  // namespace

std::string KeyText(std::string_view family,
                    std::initializer_list<std::pair<const char*, int64_t>> sizes) {
  std::string text = std::string(family) + ":";
  for (const auto& [name, size] : sizes) {
    absl::StrAppend(&text, " ", name, "=", size);
  }
  return text;
}

std::string_view KeyFamily(std::string_view key) { return key.substr(0, key.find(':') + 1); }

double KeyDistance(std::string_view a, std::string_view b) {
  const std::vector<double> from = LogSizes(a);
  const std::vector<double> to = LogSizes(b);
  double distance = 0;
  for (size_t i = 0; i < std::min(from.size(), to.size()); i++) {
    distance += std::abs(from[i] - to[i]);
  }
  return distance;
}

}  // namespace rooftune
