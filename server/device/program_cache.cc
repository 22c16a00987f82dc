#include "server/device/program_cache.h"

#include <unistd.h>

#include <fstream>
#include <functional>
#include <iterator>
#include <map>

#include "absl/strings/str_cat.h"
#include "kernels/core/hash.h"

namespace rooftune {

// Errors of the file system are ignored throughout: they cost a compile, and nothing else.

std::optional<std::string> ProgramCache::Load(const std::string& name) {
  std::ifstream file(folder_ / name, std::ios::binary);
  std::string hash;
  std::getline(file, hash);
  std::string binary(std::istreambuf_iterator<char>(file), {});
  if (hash != HashOf({name, binary})) return std::nullopt;
  std::error_code ignored;
  last_write_time(folder_ / name, std::filesystem::file_time_type::clock::now(), ignored);
  return binary;
}

void ProgramCache::Save(const std::string& name, const std::string& binary) {
  std::error_code ignored;
  create_directories(folder_, ignored);
  const std::filesystem::path draft = folder_ / absl::StrCat(name, ".", gettid());
  std::ofstream(draft, std::ios::binary) << HashOf({name, binary}) << '\n' << binary;
  rename(draft, folder_ / name, ignored);
  Trim();
}

void ProgramCache::Trim() const {
  std::error_code error;
  std::multimap<std::filesystem::file_time_type, std::filesystem::path, std::greater<>> newest;
  for (const auto& file : std::filesystem::directory_iterator(folder_, error)) {
    newest.emplace(file.last_write_time(error), file.path());
  }
  uintmax_t total = 0;
  for (const auto& [time, path] : newest) {
    const uintmax_t bytes = file_size(path, error);
    if (!error) total += bytes;
    if (total > limit_bytes_) remove(path, error);
  }
}

}  // namespace rooftune
