// Bearer tokens and their roles.
#ifndef ROOFTUNE_SERVER_RPC_TOKENS_H_
#define ROOFTUNE_SERVER_RPC_TOKENS_H_

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace rooftune {

// Each may do all that those before it may.
enum class Role { kRead, kExecute, kPublish, kAdmin };

const char* RoleName(Role role);

// Keeps only the tokens' digests. Thread-safe.
class Tokens {
 public:
  // From a file of lines of "ROLE TOKEN", with # comments. An error gives a line's number, never
  // its text.
  static absl::StatusOr<Tokens> Read(const std::string& path);

  // Its time does not depend on which token matches, or on how nearly.
  std::optional<Role> Find(std::string_view token) const;

 private:
  struct Entry {
    std::array<unsigned char, 32> digest;
    Role role;
  };

  static absl::StatusOr<Tokens> Parse(const std::string& text);
  absl::Status Add(const std::vector<std::string>& words);

  std::vector<Entry> entries_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_RPC_TOKENS_H_
