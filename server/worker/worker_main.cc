#include "server/worker/worker_main.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "kernels/catalog/problems.h"
#include "kernels/core/failure.h"
#include "kernels/runtime/cl_status.h"
#include "kernels/runtime/devices.h"
#include "proto/status_macros.h"
#include "rooftune/v1/worker.pb.h"
#include "server/device/launcher_choice.h"
#include "server/testbed/timer.h"
#include "server/testbed/user_fixture.h"
#include "server/testbed/verifier.h"
#include "server/worker/channel.h"

namespace rooftune {
namespace {

constexpr char kWorkerName[] = "rooftune-worker";
// What a worker may allocate for test shapes without counting against the memory limit.
constexpr int64_t kUnreservedBytes = 32 << 20;

v1::WorkerRequest AskDaemon(const v1::WorkerMessage& message) {
  v1::WorkerRequest answer;
  if (!SendMessage(kWorkerSocket, message) || !ReceiveMessage(kWorkerSocket, answer)) _exit(0);
  return answer;
}

std::optional<double> RunInDaemonsTimeSlice(const std::function<void()>& work) {
  v1::WorkerMessage message;
  message.set_slice_wanted(true);
  AskDaemon(message);
  const double start = MonotonicSeconds();
  work();
  const double end = MonotonicSeconds();
  message.set_slice_done(true);
  const v1::WorkerRequest ended = AskDaemon(message);
  double suspended = 0;
  for (const v1::Interval& interval : ended.slice_ended().intervals()) {
    suspended += std::max(
        std::min(end, interval.end_seconds()) - std::max(start, interval.start_seconds()), 0.0);
  }
  return suspended > 0 ? std::optional(end - start - suspended) : std::nullopt;
}

void SendReply(const absl::Status& status, const v1::WorkerReply& reply = {}) {
  v1::WorkerMessage message;
  *message.mutable_reply() = reply;
  if (!status.ok()) *message.mutable_reply()->mutable_failure() = ToFailure(status);
  SendMessage(kWorkerSocket, message);
}

// Decides what CL_OUT_OF_RESOURCES meant, by trying what a healthy device would do. Other statuses
// pass through.
absl::Status DiagnoseOutOfResources(const Testbed& testbed, const v1::WorkerRequest& request,
                                    const absl::Status& status) {
  if (!IsOutOfResources(status)) return status;
  const auto can_fill = [&](int64_t bytes) {
    const absl::StatusOr<Buffer> buffer = testbed.context().Allocate(bytes);
    return buffer.ok() && testbed.queue().Fill(*buffer, 0, bytes, std::byte{0}).ok() &&
           testbed.queue().Finish().ok();
  };
  const std::string message(status.message());
  if (!testbed.Responds()) return Failed(v1::FAILURE_KIND_CRASH, message);
  // If a test shape fails with memory to spare, the kernel needs more than the device has of
  // something else, such as registers.
  const bool small = request.has_verify() && request.reserved_bytes() == 0;
  if (small && can_fill(4 * kUnreservedBytes)) return Unavailable(message);
  return Failed(v1::FAILURE_KIND_ENVIRONMENT, message);
}

Alignment AlignmentOf(const v1::Candidate& candidate) {
  return candidate.ignores_alignment() ? Alignment::kIgnore : Alignment::kUse;
}

class RequestHandler {
 public:
  explicit RequestHandler(Testbed& testbed)
      : testbed_(testbed), verifier_(testbed), timer_(testbed) {}

  absl::Status Handle(const v1::WorkerRequest& request, v1::WorkerReply& reply) {
    if (request.has_verify() || request.has_check()) return Verify(request, reply);
    if (request.has_compile()) return Compile(request.compile());
    if (request.has_check_user() || request.has_time_user()) return TryUserKernel(request, reply);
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
  absl::StatusOr<v1::LaunchPlan> Prepare(const Problem& problem, const v1::Blueprint& blueprint,
                                         Alignment alignment = Alignment::kUse) {
    return testbed_.catalog().Prepare(problem, testbed_.device(), blueprint, /*force_wide=*/false,
                                      alignment);
  }

  absl::Status Compile(const v1::Candidate& candidate) {
    RT_ASSIGN_OR_RETURN(const ProblemPtr problem, ProblemFromProto(candidate.problem()));
    RT_ASSIGN_OR_RETURN(v1::LaunchPlan plan,
                        Prepare(*problem, candidate.blueprint(), AlignmentOf(candidate)));
    return Executable::Load(testbed_.programs(), std::move(plan)).status();
  }

  absl::Status CompileControl() {
    // With this padding, a driver that compiles on disk needs more room than for any candidate.
    const std::string padding(4 << 20, ' ');
    const int64_t novelty = absl::ToUnixNanos(absl::Now());
    v1::Program program;
    program.set_source(
        absl::StrCat("kernel void control(global long* x) { *x = ", novelty, "L; }", padding));
    program.set_hash(absl::StrCat("control", novelty));
    return testbed_.programs().Get(program).status();
  }

  absl::Status Verify(const v1::WorkerRequest& request, v1::WorkerReply& reply) {
    const v1::Candidate& candidate = request.has_verify() ? request.verify() : request.check();
    RT_ASSIGN_OR_RETURN(const ProblemPtr problem, ProblemFromProto(candidate.problem()));
    RT_ASSIGN_OR_RETURN(const v1::LaunchPlan plan,
                        Prepare(*problem, candidate.blueprint(), AlignmentOf(candidate)));
    if (request.has_check()) {
      timer_.Release();
      return verifier_.CheckWhole(problem, plan);
    }
    const std::vector<TestPlans> tests = verifier_.TestsFor(problem, plan, AlignmentOf(candidate));
    const int64_t bytes = BytesToVerify(tests);
    if (bytes <= kUnreservedBytes) return verifier_.Verify(tests);
    if (bytes > request.reserved_bytes()) {
      reply.set_needed_bytes(bytes);
      return absl::OkStatus();
    }
    absl::Status verdict = verifier_.Verify(tests);
    verifier_.Release();
    return verdict;
  }

  absl::Status Time(const v1::WorkerRequest& request, v1::WorkerReply& reply) {
    const v1::Candidate& candidate = request.time().candidate();
    RT_ASSIGN_OR_RETURN(const ProblemPtr problem, ProblemFromProto(candidate.problem()));
    RT_ASSIGN_OR_RETURN(const v1::LaunchPlan plan, Prepare(*problem, candidate.blueprint()));
    RT_ASSIGN_OR_RETURN(*reply.add_measurements(),
                        timer_.Time(*problem, plan, request.time().cutoff_seconds()));
    return absl::OkStatus();
  }

  absl::Status Race(const v1::WorkerRequest& request, v1::WorkerReply& reply) {
    RT_ASSIGN_OR_RETURN(const ProblemPtr problem, ProblemFromProto(request.race().problem()));
    std::vector<v1::LaunchPlan> plans;
    for (const v1::Blueprint& blueprint : request.race().blueprints()) {
      RT_ASSIGN_OR_RETURN(plans.emplace_back(), Prepare(*problem, blueprint));
    }
    verifier_.Release();
    RT_ASSIGN_OR_RETURN(const auto times, timer_.Race(*problem, plans));
    reply.mutable_measurements()->Add(times.begin(), times.end());
    return absl::OkStatus();
  }

  absl::Status TryUserKernel(const v1::WorkerRequest& request, v1::WorkerReply& reply) {
    const v1::UserCandidate& candidate =
        request.has_check_user() ? request.check_user() : request.time_user();
    if (user_fixture_ == nullptr) {
      verifier_.Release();
      timer_.Release();
      // The daemon turns this off for its own kernels. A user's program runs with PoCL's default.
      unsetenv("POCL_WORK_GROUP_SPECIALIZATION");
      RT_ASSIGN_OR_RETURN(user_fixture_, UserFixture::Create(testbed_, candidate));
    }
    if (request.has_check_user()) return user_fixture_->Check(candidate);
    RT_ASSIGN_OR_RETURN(const std::vector<double> samples, user_fixture_->Time(candidate));
    reply.mutable_samples()->Add(samples.begin(), samples.end());
    return absl::OkStatus();
  }

  Testbed& testbed_;
  Verifier verifier_;
  Timer timer_;
  std::unique_ptr<UserFixture> user_fixture_;
};

// Returns only if the device cannot be opened.
absl::Status ServeRequests(const std::string& device_id, LauncherKind launcher, ProgramCache& cache,
                           const Catalog& catalog) {
  RT_ASSIGN_OR_RETURN(const FoundDevice device, FindDevice(device_id));
  const auto open = [&](LauncherKind kind) {
    return Testbed::Create(device.handle, catalog, &cache, RunInDaemonsTimeSlice, kind);
  };
  RT_ASSIGN_OR_RETURN(auto testbed, open(launcher));
  SendReply(absl::OkStatus());
  std::optional<RequestHandler> handler(*testbed);
  for (v1::WorkerRequest request; ReceiveMessage(kWorkerSocket, request);) {
    // Users launch their own kernels through OpenCL, so that is how they are timed. The process is
    // ended after their search.
    if (launcher == LauncherKind::kCuda && (request.has_check_user() || request.has_time_user())) {
      handler.reset();
      launcher = LauncherKind::kOpenCl;
      RT_ASSIGN_OR_RETURN(testbed, open(launcher));
      handler.emplace(*testbed);
    }
    v1::WorkerReply reply;
    const absl::Status status = handler->Handle(request, reply);
    SendReply(DiagnoseOutOfResources(*testbed, request, status), reply);
  }
  _exit(0);
}

void ExitWithDaemon() {
  pollfd hangup = {.fd = kWorkerSocket};  // POLLHUP is always reported.
  TEMP_FAILURE_RETRY(poll(&hangup, 1, /*timeout=*/-1));
  _exit(0);
}

}  // namespace

std::vector<std::string> WorkerArguments(const std::string& device_id, LauncherKind launcher,
                                         const ProgramCache& cache) {
  return {kWorkerName, device_id, cache.folder(), std::to_string(cache.limit_bytes()),
          LauncherName(launcher)};
}

void RunIfWorker(const std::vector<std::string>& arguments, const Catalog& catalog) {
  if (arguments.size() != 5 || arguments[0] != kWorkerName) return;
  prctl(PR_SET_NAME, kWorkerName);
  // If the daemon dies while it has this process suspended, that must wake up to notice.
  prctl(PR_SET_PDEATHSIG, SIGCONT);
  const rlimit no_core_dumps = {};  // Candidates are expected to crash.
  setrlimit(RLIMIT_CORE, &no_core_dumps);
  // NVIDIA's driver makes contexts one at a time on a machine, and most of that time goes to their
  // eight hardware queues. A worker uses one.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", /*replace=*/1);
  std::thread(ExitWithDaemon).detach();
  ProgramCache cache(arguments[2], std::stoll(arguments[3]));
  const bool cuda = arguments[4] == LauncherName(LauncherKind::kCuda);
  SendReply(ServeRequests(arguments[1], cuda ? LauncherKind::kCuda : LauncherKind::kOpenCl, cache,
                          catalog));
  _exit(1);
}

}  // namespace rooftune
