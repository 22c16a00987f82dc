// Compiled programs on disk.
#ifndef ROOFTUNE_SERVER_DEVICE_PROGRAM_CACHE_H_
#define ROOFTUNE_SERVER_DEVICE_PROGRAM_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "kernels/runtime/programs.h"

namespace rooftune {

// One file a program, which several processes may share. Each file starts with a hash of the rest,
// so a damaged one counts as absent. Past the limit, those that were used longest ago are deleted.
class ProgramCache final : public BinaryStore {
 public:
  ProgramCache(std::filesystem::path folder, int64_t limit_bytes)
      : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

  const std::filesystem::path& folder() const { return folder_; }
  int64_t limit_bytes() const { return limit_bytes_; }

  std::optional<std::string> Load(const std::string& name) override;
  void Save(const std::string& name, const std::string& binary) override;

 private:
  void Trim() const;

  const std::filesystem::path folder_;
  const int64_t limit_bytes_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_DEVICE_PROGRAM_CACHE_H_
