// What tuning has found out, kept between runs.
#ifndef ROOFTUNE_STORAGE_RESULT_STORE_H_
#define ROOFTUNE_STORAGE_RESULT_STORE_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "rooftune/v1/record.pb.h"
#include "storage/database.h"

namespace rooftune {

// Thread-safe. Each write is atomic, and durable once it has returned. A Put replaces the entry
// that has the same columns in migrations.h. `kernel_id` is a blueprint's canonical text.
class ResultStore {
 public:
  using Identity = v1::DeviceIdentity;

  explicit ResultStore(std::unique_ptr<Database> database) : database_(std::move(database)) {}

  // Also deletes `replaced`, if that is not null. Records have at least one finalist.
  absl::Status PutRecord(const v1::Record& record, const v1::Record* replaced = nullptr);

  // Of every device and routine hash.
  absl::StatusOr<std::vector<v1::Record>> Records(const std::string& key);

  // The next records in the order of their keys. `after` is the last of the page before, or null.
  absl::StatusOr<std::vector<v1::Record>> RecordPage(const v1::Record* after, int limit);

  // The keys that start with `prefix`, which is ASCII, and have a record for the whole key.
  absl::StatusOr<std::vector<std::string>> RecordedKeys(const Identity& device,
                                                        const std::string& prefix);

  absl::Status PutTrial(const Identity& device, const std::string& key,
                        const std::string& kernel_id, const v1::Trial& trial);
  absl::StatusOr<std::vector<v1::Trial>> Trials(const Identity& device, const std::string& key);

  // Replaces all the rules of a key. `rules` are by kernel id.
  absl::Status SetRules(const Identity& device, const std::string& key,
                        const std::map<std::string, v1::Rule>& rules);
  absl::StatusOr<std::vector<v1::Rule>> Rules(const Identity& device, const std::string& key);

  absl::Status PutSearch(const v1::UnfinishedSearch& search);
  absl::Status DeleteSearch(const v1::UnfinishedSearch& search);
  absl::StatusOr<std::vector<v1::UnfinishedSearch>> Searches(const Identity& device);

  absl::Status PutVerdict(const Identity& device, const v1::Verdict& verdict);
  absl::StatusOr<std::optional<v1::Verdict>> Verdict(const Identity& device,
                                                     const std::string& variant);

  absl::Status PutRoofline(const Identity& device, const v1::Roofline& roofline);
  absl::StatusOr<std::optional<v1::Roofline>> Roofline(const Identity& device);

  // Deletes the key's records, trials, rules and searches, and the verdicts on `variants`.
  absl::Status Forget(const Identity& device, const std::string& key,
                      const std::vector<std::string>& variants);

 private:
  template <typename Message>
  absl::StatusOr<std::vector<Message>> ReadAll(const Sql& query);

  template <typename Message>
  absl::StatusOr<std::optional<Message>> ReadOne(const Sql& query);

  const std::unique_ptr<Database> database_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_STORAGE_RESULT_STORE_H_
