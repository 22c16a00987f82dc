#include "client/cli/files.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"

namespace rooftune::cli {
namespace {

absl::Status LastError(const char* action, const std::string& path) {
  const absl::StatusCode code =
      errno == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kInvalidArgument;
  return {code, absl::StrCat("cannot ", action, " ", path, ": ", std::strerror(errno))};
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  absl::Status too_large =
      absl::ResourceExhaustedError(absl::StrCat(path, " has over ", max_bytes, " bytes: split it"));
  std::error_code no_size;
  if (std::filesystem::file_size(path, no_size) > max_bytes && !no_size) return too_large;
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string content;
  std::vector<char> block(1 << 20);
  while (file) {
    file.read(block.data(), std::ssize(block));
    content.append(block.data(), file.gcount());
    if (content.size() > max_bytes) return too_large;
  }
  if (!file.eof()) return LastError("read", path);
  return content;
}

absl::Status WriteFile(const std::string& path, std::initializer_list<std::string_view> parts) {
  std::ofstream file(path, std::ios::binary);
  if (!file) return LastError("write", path);
  for (const std::string_view part : parts) {
    file << part;
  }
  file.close();
  return file ? absl::OkStatus() : LastError("write", path);
}

absl::Status Annotate(const absl::Status& status, const std::string& context) {
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace rooftune::cli
