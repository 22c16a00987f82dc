#include "server/daemon/daemon.h"

#include <grpcpp/health_check_service_interface.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "absl/synchronization/mutex.h"
#include "proto/status_macros.h"
#include "server/daemon/flags.h"
#include "server/daemon/listen.h"
#include "server/daemon/state_folder.h"
#include "server/rpc/services.h"
#include "server/worker/worker_main.h"
#include "storage/postgres.h"

namespace rooftune {
namespace {

constexpr std::chrono::seconds kDrainTime(10);

// Threads and workers inherit the mask, so only the sigwait of the main thread sees these.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

absl::Status RunDaemon(const DaemonOptions& options, const Catalog& catalog) {
  const sigset_t stop_signals = BlockStopSignals();
  RT_ASSIGN_OR_RETURN(const auto guard, GuardPort(options.listen, options.access));
  const std::filesystem::path folder = std::filesystem::absolute(options.state_dir);
  RT_ASSIGN_OR_RETURN(std::unique_ptr<Database> database, options.store_url.empty()
                                                              ? OpenStateFolder(folder)
                                                              : OpenPostgres(options.store_url));
  RT_ASSIGN_OR_RETURN(const auto store, ResultStore::Open(std::move(database)));
  ProgramCache programs(folder / "programs", options.program_cache_bytes);
  Stations stations;
  if (!options.no_devices) {
    RT_ASSIGN_OR_RETURN(stations, Stations::Open(options.stations, *store, catalog, programs));
  }
  for (const std::unique_ptr<Station>& station : stations.all()) {
    spdlog::info("{}: {}", station->device().id(), IdentityText(station->ledger().device()));
  }

  const Exchange exchange(*store, stations);
  std::unique_ptr<KeyLeases> upstream;
  if (!options.upstream.address.empty()) {
    RT_ASSIGN_OR_RETURN(upstream, LinkUpstream(options.upstream, exchange));
  }

  Tuner tuner(stations, upstream.get(), options.tuner);
  Engine engine(stations, tuner, options.limits);
  const auto tuning = MakeTuningService(exchange, catalog, tuner);
  const auto fleet = MakeFleetService(exchange, options.lease_seconds);
  const auto compute = MakeComputeService(engine);
  RT_ASSIGN_OR_RETURN(
      const auto server,
      Listen(options.listen, guard, std::array{tuning.get(), compute.get(), fleet.get()}));

  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("stopping on SIG{}", sigabbrev_np(signal));
  server->GetHealthCheckService()->Shutdown();
  tuner.jobs().Shutdown();
  engine.workspaces.CloseAll();
  server->Shutdown(std::chrono::system_clock::now() + kDrainTime);
  return absl::OkStatus();
}

}  // namespace

int DaemonMain(int argc, char** argv, const Catalog& catalog) {
  // PoCL would compile each kernel once for the cache and again at its first launch, which is in a
  // turn that clients may wait for.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", /*replace=*/0);
  // Debian's Abseil is built to trace every lock, gRPC's too, which slows each call.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  RunIfWorker({argv, argv + argc}, catalog);
  const std::variant<DaemonOptions, int> parsed = ParseFlags(argc, argv);
  const DaemonOptions* const options = std::get_if<DaemonOptions>(&parsed);
  if (options == nullptr) return std::get<int>(parsed);

  spdlog::set_default_logger(spdlog::stderr_logger_mt("rooftuned"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
  spdlog::set_level(spdlog::level::from_str(options->log_level));
  const absl::Status status = RunDaemon(*options, catalog);
  if (!status.ok()) std::cerr << "rooftuned: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}

}  // namespace rooftune
