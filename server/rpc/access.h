// The one place that decides who may call what.
#ifndef ROOFTUNE_SERVER_RPC_ACCESS_H_
#define ROOFTUNE_SERVER_RPC_ACCESS_H_

#include <grpcpp/security/auth_metadata_processor.h>

#include <memory>

#include "server/rpc/tokens.h"

namespace rooftune {

// gRPC runs the gate on each call's headers, before any handler. Health checks pass freely. Any
// other call needs a known token (else UNAUTHENTICATED) of its method's role (else
// PERMISSION_DENIED), which is admin for a method that the gate does not list.
std::shared_ptr<grpc::AuthMetadataProcessor> MakeGate(Tokens tokens);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_RPC_ACCESS_H_
