// What daemons tell each other: entries in the order of their arrival, and leases.
#ifndef ROOFTUNE_STORAGE_EXCHANGE_LOG_H_
#define ROOFTUNE_STORAGE_EXCHANGE_LOG_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "rooftune/v1/record.pb.h"
#include "storage/database.h"

namespace rooftune {

// An author has one slot for its directive on a key and device, and one for each observation. A
// slot keeps its highest version, and of two equal ones the greater bytes, so merging gives the
// same result in any order and any number of times. Thread-safe, also among processes.
class ExchangeLog {
 public:
  struct Page {
    std::vector<v1::Entry> entries;
    int64_t position = 0;  // Every later change has a higher one.
    bool more = false;
  };
  struct LeaseName {
    v1::DeviceIdentity device;
    std::string key;
    std::string exact_problem;
  };

  // `database` must outlive it.
  explicit ExchangeLog(Database& database) : database_(database) {}

  // One transaction, which may start with `statements`. The entries are valid.
  absl::Status Merge(std::span<const v1::Entry> entries, std::vector<Sql> statements = {});

  // Of every device, in the order of an export.
  absl::StatusOr<std::vector<v1::Entry>> Entries(const std::string& key);

  // Entries that have changed since the position: of these models, or of all if there are none.
  absl::StatusOr<Page> Changes(int64_t after, std::span<const std::string> models);

  // Likewise, the observations of one author.
  absl::StatusOr<Page> ObservationsBy(const std::string& author, int64_t after);

  absl::StatusOr<int64_t> CountObservationsBy(const std::string& author, int64_t after);

  // Those that have any entry.
  absl::StatusOr<std::vector<v1::DeviceIdentity>> Devices();

  // Whether `holder` has the lease now: it was free, had expired, or was the holder's already.
  absl::StatusOr<bool> Claim(const LeaseName& name, const std::string& holder, int64_t now_millis,
                             int64_t lease_millis);
  absl::Status Release(const LeaseName& name, const std::string& holder);

  // A few named values. Initialize stores one only if there is none, and returns what stands.
  absl::StatusOr<std::string> Initialize(const std::string& name, const std::string& value);
  absl::Status Set(const std::string& name, const std::string& value);

 private:
  // `query` gets three more values: the position to start after, the last one, and a limit.
  absl::StatusOr<Page> ReadPage(Sql query, int64_t after);

  Database& database_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_STORAGE_EXCHANGE_LOG_H_
