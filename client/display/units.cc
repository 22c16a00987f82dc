#include "client/display/units.h"

#include <vector>

#include "absl/strings/str_format.h"

namespace rooftune::display {
namespace {

// Each unit is `ratio` of the one before.
std::string Scaled(double value, double ratio, const std::vector<std::string>& units) {
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); unit++) {
    value /= ratio;
  }
  const int decimals = static_cast<int>(value < 99.95) + static_cast<int>(value < 9.995);
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : decimals, value, units[unit]);
}

}  // namespace

std::string Duration(double seconds) {
  return seconds == 0 ? "-" : Scaled(seconds * 1e9, 1000, {"ns", "us", "ms", "s"});
}

std::string Rate(double per_second, const std::string& unit) {
  return per_second == 0 ? "-"
                         : Scaled(per_second, 1000, {"", "k", "M", "G", "T", "P"}) + unit + "/s";
}

std::string Bytes(int64_t bytes) {
  return Scaled(static_cast<double>(bytes), 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string Percent(double share) {
  return absl::StrFormat("%.*f%%", share < 0.0995 ? 1 : 0, 100 * share);
}

}  // namespace rooftune::display
