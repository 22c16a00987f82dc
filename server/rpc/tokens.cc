#include "server/rpc/tokens.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cpp/credentials.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr std::array kRoleNames = {"read", "execute", "publish", "admin"};
constexpr size_t kLeastTokenLength = 16;

std::array<unsigned char, SHA256_DIGEST_LENGTH> TokenDigest(std::string_view token) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

// A # inside a word is part of it.
std::vector<std::string> WordsBeforeComment(absl::string_view line) {
  std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  const auto starts_comment = [](const std::string& word) { return word.starts_with('#'); };
  words.erase(std::ranges::find_if(words, starts_comment), words.end());
  return words;
}

}  // namespace

const char* RoleName(Role role) { return kRoleNames[static_cast<size_t>(role)]; }

absl::StatusOr<Tokens> Tokens::Parse(const std::string& text) {
  Tokens tokens;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const std::vector<std::string> words = WordsBeforeComment(line);
    if (words.empty()) continue;
    if (const absl::Status added = tokens.Add(words); !added.ok()) {
      return absl::InvalidArgumentError(absl::StrCat("line ", number, ": ", added.message()));
    }
  }
  if (tokens.entries_.empty()) return absl::InvalidArgumentError("no line has a token");
  return tokens;
}

absl::StatusOr<Tokens> Tokens::Read(const std::string& path) {
  RT_ASSIGN_OR_RETURN(const std::string text, client::ReadText(path, "the --tokens file"));
  absl::StatusOr<Tokens> tokens = Parse(text);
  if (tokens.ok()) return tokens;
  return absl::InvalidArgumentError(absl::StrCat(path, ": ", tokens.status().message()));
}

std::optional<Role> Tokens::Find(std::string_view token) const {
  const auto digest = TokenDigest(token);
  std::optional<Role> role;
  for (const Entry& entry : entries_) {
    if (CRYPTO_memcmp(entry.digest.data(), digest.data(), digest.size()) == 0) role = entry.role;
  }
  return role;
}

absl::Status Tokens::Add(const std::vector<std::string>& words) {
  if (words.size() != 2) {
    return absl::InvalidArgumentError("expected a role and a token, with a space between them");
  }
  const auto* const name = std::ranges::find(kRoleNames, absl::AsciiStrToLower(words[0]));
  if (name == kRoleNames.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the first word must be a role: ", absl::StrJoin(kRoleNames, ", ")));
  }
  const std::string& token = words[1];
  if (token.size() < kLeastTokenLength || !client::IsToken(token)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a token must be ", kLeastTokenLength, " or more visible ASCII characters"));
  }
  if (Find(token)) return absl::InvalidArgumentError("an earlier line has the same token");
  entries_.push_back({TokenDigest(token), static_cast<Role>(name - kRoleNames.begin())});
  return absl::OkStatus();
}

}  // namespace rooftune
