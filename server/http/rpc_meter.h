// How long the daemon's RPCs take, and how they end.
#ifndef ROOFTUNE_SERVER_HTTP_RPC_METER_H_
#define ROOFTUNE_SERVER_HTTP_RPC_METER_H_

#include <grpcpp/support/server_interceptor.h>
#include <prometheus/registry.h>

#include <memory>

namespace rooftune {

// `registry` must outlive the server that gets the meter.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> MakeRpcMeter(
    prometheus::Registry& registry);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_HTTP_RPC_METER_H_
