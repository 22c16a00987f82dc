// The daemon's port, and what guards it.
#ifndef ROOFTUNE_SERVER_DAEMON_LISTEN_H_
#define ROOFTUNE_SERVER_DAEMON_LISTEN_H_

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>

#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/flags.h"

namespace rooftune {

// Reads the files. It refuses to leave an address that other machines can reach without TLS and
// authentication, unless `access.insecure` says so.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> GuardPort(const std::string& address,
                                                                   const AccessOptions& access);

// Serves these services, health and reflection, and prints where.
absl::StatusOr<std::unique_ptr<grpc::Server>> Listen(
    const std::string& address, const std::shared_ptr<grpc::ServerCredentials>& guard,
    std::span<grpc::Service* const> services);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_DAEMON_LISTEN_H_
