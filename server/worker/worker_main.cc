#include "server/worker/worker_main.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "kernels/catalog/problems.h"
#include "kernels/core/failure.h"
#include "kernels/runtime/devices.h"
#include "proto/status_macros.h"
#include "rooftune/v1/worker.pb.h"
#include "server/lab/timer.h"
#include "server/lab/verifier.h"
#include "server/worker/channel.h"

namespace rooftune {
namespace {

constexpr char kWorkerName[] = "rooftune-worker";

absl::Status TakeTurnFromDaemon(double bound_seconds, const std::function<absl::Status()>& work) {
  v1::WorkerMessage message;
  message.set_turn_wanted(bound_seconds);
  v1::WorkerRequest granted;
  if (!SendMessage(kWorkerSocket, message) || !ReceiveMessage(kWorkerSocket, granted)) _exit(0);
  absl::Status status = work();
  message.set_turn_done(true);
  SendMessage(kWorkerSocket, message);
  return status;
}

void SendReply(const absl::Status& status, const v1::WorkerReply& reply = {}) {
  v1::WorkerMessage message;
  *message.mutable_reply() = reply;
  if (!status.ok()) *message.mutable_reply()->mutable_failure() = ToFailure(status);
  SendMessage(kWorkerSocket, message);
}

class RequestHandler {
 public:
  explicit RequestHandler(Lab& lab) : lab_(lab), verifier_(lab), timer_(lab) {}

  absl::Status Handle(const v1::WorkerRequest& request, v1::WorkerReply& reply) {
    if (request.has_verify() || request.has_check()) return Verify(request);
    if (request.has_compile()) return Compile(request.compile());
    if (request.has_control()) return CompileControl();
    if (request.has_time() || request.has_race()) {
      RT_ASSIGN_OR_RETURN(const double before, timer_.Calibrate());
      RT_RETURN_IF_ERROR(request.has_time() ? Time(request, reply) : Race(request, reply));
      RT_ASSIGN_OR_RETURN(const double after, timer_.Calibrate());
      reply.set_calibration_seconds(std::max(before, after));
      return absl::OkStatus();
    }
    if (request.has_probe()) {
      RT_ASSIGN_OR_RETURN(*reply.mutable_roofline(), timer_.MeasureRoofline());
    }
    verifier_.Release();
    timer_.Release();
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<v1::LaunchPlan> Prepare(const Problem& problem, const v1::Blueprint& blueprint) {
    return lab_.catalog().Prepare(problem, lab_.device(), blueprint);
  }

  absl::Status Compile(const v1::Candidate& candidate) {
    RT_ASSIGN_OR_RETURN(const ProblemPtr problem, ProblemFromProto(candidate.problem()));
    RT_ASSIGN_OR_RETURN(v1::LaunchPlan plan, Prepare(*problem, candidate.blueprint()));
    return Executable::Load(lab_.programs(), std::move(plan)).status();
  }

  absl::Status CompileControl() {
    // A driver that compiles on disk then needs more room for it than for any candidate.
    const std::string padding(4 << 20, ' ');
    const int64_t novelty = absl::ToUnixNanos(absl::Now());
    v1::Program program;
    program.set_source(
        absl::StrCat("kernel void control(global long* x) { *x = ", novelty, "L; }", padding));
    program.set_hash(absl::StrCat("control", novelty));
    return lab_.programs().Get(program).status();
  }

  absl::Status Verify(const v1::WorkerRequest& request) {
    const v1::Candidate& candidate = request.has_verify() ? request.verify() : request.check();
    RT_ASSIGN_OR_RETURN(const ProblemPtr problem, ProblemFromProto(candidate.problem()));
    RT_ASSIGN_OR_RETURN(const v1::LaunchPlan plan, Prepare(*problem, candidate.blueprint()));
    if (request.has_verify()) return verifier_.VerifyVariant(problem, plan);
    timer_.Release();
    return verifier_.CheckWhole(problem, plan, request.bound_seconds());
  }

  absl::Status Time(const v1::WorkerRequest& request, v1::WorkerReply& reply) {
    const v1::Candidate& candidate = request.time().candidate();
    RT_ASSIGN_OR_RETURN(const ProblemPtr problem, ProblemFromProto(candidate.problem()));
    RT_ASSIGN_OR_RETURN(const v1::LaunchPlan plan, Prepare(*problem, candidate.blueprint()));
    RT_ASSIGN_OR_RETURN(
        *reply.add_measurements(),
        timer_.Time(*problem, plan, request.time().cutoff_seconds(), request.bound_seconds()));
    return absl::OkStatus();
  }

  absl::Status Race(const v1::WorkerRequest& request, v1::WorkerReply& reply) {
    RT_ASSIGN_OR_RETURN(const ProblemPtr problem, ProblemFromProto(request.race().problem()));
    std::vector<v1::LaunchPlan> plans;
    for (const v1::Blueprint& blueprint : request.race().blueprints()) {
      RT_ASSIGN_OR_RETURN(plans.emplace_back(), Prepare(*problem, blueprint));
    }
    verifier_.Release();
    RT_ASSIGN_OR_RETURN(const auto times, timer_.Race(*problem, plans, request.bound_seconds()));
    reply.mutable_measurements()->Add(times.begin(), times.end());
    return absl::OkStatus();
  }

  Lab& lab_;
  Verifier verifier_;
  Timer timer_;
};

// Returns only if the device cannot be opened.
absl::Status ServeRequests(const std::string& device_id, ProgramCache& cache,
                           const Catalog& catalog) {
  RT_ASSIGN_OR_RETURN(const FoundDevice device, FindDevice(device_id));
  RT_ASSIGN_OR_RETURN(const auto lab,
                      Lab::Create(device.handle, catalog, &cache, TakeTurnFromDaemon));
  SendReply(absl::OkStatus());
  RequestHandler handler(*lab);
  for (v1::WorkerRequest request; ReceiveMessage(kWorkerSocket, request);) {
    v1::WorkerReply reply;
    const absl::Status status = handler.Handle(request, reply);
    SendReply(status, reply);
  }
  _exit(0);
}

void ExitWithDaemon() {
  pollfd hangup = {.fd = kWorkerSocket};  // POLLHUP needs no asking.
  TEMP_FAILURE_RETRY(poll(&hangup, 1, /*timeout=*/-1));
  _exit(0);
}

}  // namespace

std::vector<std::string> WorkerArguments(const std::string& device_id, const ProgramCache& cache) {
  return {kWorkerName, device_id, cache.folder(), std::to_string(cache.limit_bytes())};
}

void RunIfWorker(const std::vector<std::string>& arguments, const Catalog& catalog) {
  if (arguments.size() != 4 || arguments[0] != kWorkerName) return;
  prctl(PR_SET_NAME, kWorkerName);
  const rlimit no_core_dumps = {};  // A candidate's crash is an outcome, not an incident.
  setrlimit(RLIMIT_CORE, &no_core_dumps);
  std::thread(ExitWithDaemon).detach();
  ProgramCache cache(arguments[2], std::stoll(arguments[3]));
  SendReply(ServeRequests(arguments[1], cache, catalog));
  _exit(1);
}

}  // namespace rooftune
