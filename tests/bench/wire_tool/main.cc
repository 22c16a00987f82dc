// rooftune-wire: times calls to the daemon, or to a server that does no work, in the same way.
//
//   serve                         prints its address, then serves
//   transfer ADDRESS BYTES        prints the seconds of an upload and of a download
//   lookup ADDRESS N PROBLEM...   prints the seconds of each of N BestKernel calls

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "client/cpp/client.h"
#include "rooftune/v1/compute.grpc.pb.h"
#include "rooftune/v1/tuning.grpc.pb.h"

namespace rooftune {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;

// Drops what is uploaded, and downloads as many zeros. It serves one client at a time.
class BareCompute final : public v1::Compute::Service {
  grpc::Status OpenWorkspace(grpc::ServerContext* /*context*/,
                             const v1::OpenWorkspaceRequest* /*request*/,
                             grpc::ServerWriter<v1::OpenWorkspaceResponse>* writer) override {
    writer->Write({});
    return grpc::Status::OK;
  }

  grpc::Status Upload(grpc::ServerContext* /*context*/,
                      grpc::ServerReader<v1::UploadRequest>* reader,
                      v1::UploadResponse* response) override {
    bytes_ = 0;
    for (v1::UploadRequest request; reader->Read(&request);) {
      bytes_ += std::ssize(request.data());
    }
    response->mutable_tensor()->mutable_layout()->set_dtype(v1::DTYPE_U8);
    response->mutable_tensor()->mutable_layout()->add_shape(bytes_);
    return grpc::Status::OK;
  }

  grpc::Status Download(grpc::ServerContext* /*context*/, const v1::DownloadRequest* /*request*/,
                        grpc::ServerWriter<v1::DownloadResponse>* writer) override {
    v1::DownloadResponse chunk;
    for (int64_t left = bytes_; left > 0; left -= kChunkBytes) {
      chunk.mutable_data()->resize(std::min(left, kChunkBytes));
      writer->Write(chunk);
    }
    return grpc::Status::OK;
  }

  grpc::Status Execute(grpc::ServerContext* /*context*/, const v1::ExecuteRequest* /*request*/,
                       v1::ExecuteResponse* /*response*/) override {
    return grpc::Status::OK;
  }

  int64_t bytes_ = 0;
};

class BareTuning final : public v1::Tuning::Service {
  grpc::Status BestKernel(grpc::ServerContext* /*context*/,
                          const v1::BestKernelRequest* /*request*/,
                          v1::BestKernelResponse* /*response*/) override {
    return grpc::Status::OK;
  }
};

absl::Status Serve() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As in the daemon.
  BareCompute compute;
  BareTuning tuning;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&compute)
                          .RegisterService(&tuning)
                          .BuildAndStart();
  if (!server) return absl::UnavailableError("cannot listen");
  absl::PrintF("127.0.0.1:%d\n", port);
  std::fflush(stdout);
  server->Wait();
  return absl::OkStatus();
}

class Stopwatch {
 public:
  // The seconds since the last lap.
  double Lap() {
    const auto previous = std::exchange(start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(start_ - previous).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

absl::Status Transfer(const client::Client& client, int64_t bytes) {
  std::vector<std::byte> data(bytes, std::byte{1});
  Stopwatch stopwatch;
  RT_ASSIGN_OR_RETURN(const client::Tensor tensor, client.UploadBytes(data, v1::DTYPE_U8, {bytes}));
  RT_RETURN_IF_ERROR(client.Synchronize());
  const double upload = stopwatch.Lap();
  RT_RETURN_IF_ERROR(tensor.ReadInto(data));
  absl::PrintF("%g %g\n", upload, stopwatch.Lap());
  return absl::OkStatus();
}

absl::Status Lookup(const client::Client& client, int64_t calls,
                    std::span<const std::string> problems) {
  std::string lines;
  for (int64_t call = 0; call < calls; call++) {
    Stopwatch stopwatch;
    RT_RETURN_IF_ERROR(client.BestKernel(problems[call % problems.size()]).status());
    absl::StrAppendFormat(&lines, "%g\n", stopwatch.Lap());
  }
  absl::PrintF("%s", lines);
  return absl::OkStatus();
}

absl::Status Main(const std::vector<std::string>& words) {
  if (words == std::vector<std::string>{"serve"}) return Serve();
  absl::Status usage = absl::InvalidArgumentError(
      "usage: serve | transfer ADDRESS BYTES | lookup ADDRESS N PROBLEM...");
  int64_t count = 0;
  if (words.size() < 3 || !absl::SimpleAtoi(words[2], &count) || count < 0) return usage;
  RT_ASSIGN_OR_RETURN(const auto client, client::Client::Connect({.address = words[1]}));
  if (words[0] == "transfer") return Transfer(client, count);
  if (words[0] != "lookup" || words.size() == 3) return usage;
  return Lookup(client, count, std::span(words).subspan(3));
}

}  // namespace
}  // namespace rooftune

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As in the daemon.
  const absl::Status status = rooftune::Main({argv + 1, argv + argc});
  if (!status.ok()) absl::FPrintF(stderr, "rooftune-wire: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
