// The one place that decides who may call what.
#ifndef ROOFTUNE_SERVER_RPC_ACCESS_H_
#define ROOFTUNE_SERVER_RPC_ACCESS_H_

#include <grpcpp/security/auth_metadata_processor.h>

#include <memory>
#include <string>

#include "server/rpc/tokens.h"

namespace rooftune {

// Each path may be empty.
struct AccessOptions {
  bool tls() const { return !cert_file.empty() || !key_file.empty() || !client_ca_file.empty(); }
  bool authenticates() const { return !tokens_file.empty() || !client_ca_file.empty(); }

  std::string cert_file;
  std::string key_file;
  std::string client_ca_file;
  std::string tokens_file;
  bool insecure = false;
};

// Refuses an address that other machines can reach without TLS and authentication, unless
// `access.insecure` says so.
absl::Status CheckExposure(const std::string& address, const AccessOptions& access);

// gRPC runs the gate on each call's headers, before any handler. Health checks pass freely. Any
// other call needs a known token (else UNAUTHENTICATED) of its method's role (else
// PERMISSION_DENIED), which is admin for a method that the gate does not list.
std::shared_ptr<grpc::AuthMetadataProcessor> MakeGate(Tokens tokens);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_RPC_ACCESS_H_
