// The daemon's log, on standard error.
#ifndef ROOFTUNE_SERVER_DAEMON_LOGGING_H_
#define ROOFTUNE_SERVER_DAEMON_LOGGING_H_

#include <string>

namespace rooftune {

// `level` is one of spdlog's names. gRPC's own messages join the log.
void StartLogging(const std::string& level, bool json);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_DAEMON_LOGGING_H_
