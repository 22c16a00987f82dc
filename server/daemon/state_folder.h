// The folder that a daemon keeps its results in.
#ifndef ROOFTUNE_SERVER_DAEMON_STATE_FOLDER_H_
#define ROOFTUNE_SERVER_DAEMON_STATE_FOLDER_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "storage/result_store.h"

namespace rooftune {

// Creates the folder, locks it against other daemons until this process ends, and opens its
// store. A corrupt database is set aside, and a new one takes its place.
absl::StatusOr<std::unique_ptr<ResultStore>> OpenStateFolder(const std::filesystem::path& folder);

// Renames the folder's database, and logs the `damage`.
void SetDatabaseAside(const std::filesystem::path& folder, const absl::Status& damage);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_DAEMON_STATE_FOLDER_H_
