// The folder that a daemon keeps its results in.
#ifndef ROOFTUNE_SERVER_DAEMON_STATE_FOLDER_H_
#define ROOFTUNE_SERVER_DAEMON_STATE_FOLDER_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "storage/database.h"

namespace rooftune {

// Creates the folder, locks it against other daemons until this process ends, and opens its
// database. A corrupt database is renamed, and a new one takes its place.
absl::StatusOr<std::unique_ptr<Database>> OpenStateFolder(const std::filesystem::path& folder);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_DAEMON_STATE_FOLDER_H_
