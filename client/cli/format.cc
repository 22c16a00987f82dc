#include "client/cli/format.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace rooftune::cli {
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

void PrintTable(const std::vector<Row>& rows) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); column++) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); column++) {
      absl::StrAppendFormat(&line, "%-*s  ", widths[column], row[column]);
    }
    absl::PrintF("%s\n", absl::StripTrailingAsciiWhitespace(line));
  }
}

std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  google::protobuf::util::MessageToJsonString(message, &json, options);  // Fails only on an Any.
  return json;
}

std::string JsonString(const std::string& text) {
  google::protobuf::StringValue value;
  value.set_value(text);
  return ToJson(value);
}

absl::Status PrintJson(const google::protobuf::Message& message) {
  absl::PrintF("%s\n", ToJson(message));
  return absl::OkStatus();
}

}  // namespace rooftune::cli
