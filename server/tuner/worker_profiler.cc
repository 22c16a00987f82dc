#include "server/tuner/worker_profiler.h"

#include <numeric>
#include <string>
#include <thread>
#include <utility>

#include "kernels/core/failure.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr int kTimingAttempts = 3;

v1::Candidate CandidateOf(const Problem& problem, const v1::Blueprint& blueprint) {
  v1::Candidate candidate;
  *candidate.mutable_problem() = problem.ToProto();
  *candidate.mutable_blueprint() = blueprint;
  return candidate;
}

}  // namespace

WorkerProfiler::WorkerProfiler(const Dependencies& dependencies, std::shared_ptr<Worker> worker,
                               int parallel_compiles, ShouldStop should_stop)
    : uses_(dependencies),
      worker_(std::move(worker)),
      parallel_compiles_(parallel_compiles),
      should_stop_(std::move(should_stop)),
      waited_before_(worker_->time_waited()) {}

WorkerProfiler::~WorkerProfiler() {
  worker_->ReleaseMemory();
  uses_.memory.EndLoan();
}

std::vector<absl::Status> WorkerProfiler::VerifyAll(const Problem& problem,
                                                    const std::vector<v1::Blueprint>& blueprints,
                                                    const ShouldStop& out_of_time) {
  std::vector<absl::Status> verdicts(blueprints.size());
  std::atomic<size_t> next = 0;
  const auto verify = [&] {
    for (size_t i = next++; i < blueprints.size(); i = next++) {
      const absl::StatusOr<v1::LaunchPlan> plan = uses_.planner.Prepare(problem, blueprints[i]);
      const double expected_seconds =
          uses_.planner.GuessedSeconds(problem, blueprints[i].routine());
      verdicts[i] = plan.ok()
                        ? uses_.verifier.Verify(*plan, expected_seconds, Borrower::kJob,
                                                [&] { return should_stop_() || out_of_time(); })
                        : plan.status();
    }
  };
  std::vector<std::jthread> threads(std::min<size_t>(parallel_compiles_, blueprints.size()));
  std::ranges::generate(threads, [&] { return std::jthread(verify); });
  threads.clear();
  return verdicts;
}

absl::StatusOr<v1::WorkerReply> WorkerProfiler::Call(const v1::WorkerRequest& request,
                                                     const Problem& problem,
                                                     const std::vector<v1::Blueprint>& blueprints) {
  int64_t scratch_bytes = 0;
  std::string variant;
  for (const v1::Blueprint& blueprint : blueprints) {
    RT_ASSIGN_OR_RETURN(const v1::LaunchPlan plan, uses_.planner.Prepare(problem, blueprint));
    scratch_bytes += std::reduce(plan.scratch_bytes().begin(), plan.scratch_bytes().end());
    variant = plan.variant();
  }
  RT_RETURN_IF_ERROR(
      uses_.memory.Lend(BytesToTime(problem) + scratch_bytes, [this] { memory_recalled_ = true; }));
  absl::StatusOr<v1::WorkerReply> reply =
      worker_->Call(request, [this] { return memory_recalled_ || should_stop_(); });
  if (memory_recalled_) return absl::ResourceExhaustedError("clients needed the device's memory");
  // When a race fails, nothing shows which of its kernels is to blame.
  if (IsCandidatesFault(reply.status()) && blueprints.size() == 1)
    uses_.verdicts.Set(variant, reply.status());
  return reply;
}

absl::StatusOr<std::vector<v1::Trial>> WorkerProfiler::Measure(
    const v1::WorkerRequest& request, const Problem& problem,
    const std::vector<v1::Blueprint>& blueprints) {
  v1::WorkerReply quietest;
  bool disturbed = true;
  for (int attempt = 0; attempt < kTimingAttempts && disturbed; attempt++) {
    RT_ASSIGN_OR_RETURN(const v1::WorkerReply reply, Call(request, problem, blueprints));
    if (attempt == 0 || reply.calibration_seconds() < quietest.calibration_seconds())
      quietest = reply;
    disturbed = uses_.load.ShowsLoad(reply.calibration_seconds());
  }
  std::vector<v1::Trial> trials;
  for (const v1::Measurement& measurement : quietest.measurements()) {
    RT_ASSIGN_OR_RETURN(v1::Trial trial, TrialOf(uses_.planner.catalog(), problem,
                                                 blueprints[trials.size()], absl::OkStatus()));
    trial.set_seconds(measurement.seconds());
    trial.set_spread(measurement.spread());
    trial.set_disturbed(disturbed);
    trials.push_back(std::move(trial));
  }
  return trials;
}

absl::StatusOr<v1::Trial> WorkerProfiler::Time(const Problem& problem,
                                               const v1::Blueprint& blueprint,
                                               double cutoff_seconds, double expected_seconds) {
  v1::WorkerRequest request;
  request.set_expected_seconds(expected_seconds);
  *request.mutable_time()->mutable_candidate() = CandidateOf(problem, blueprint);
  request.mutable_time()->set_cutoff_seconds(cutoff_seconds);
  const absl::StatusOr<std::vector<v1::Trial>> trials = Measure(request, problem, {blueprint});
  if (!trials.ok()) return TrialOf(uses_.planner.catalog(), problem, blueprint, trials.status());
  return trials->front();
}

absl::StatusOr<std::vector<v1::Trial>> WorkerProfiler::Check(
    const Problem& problem, const std::vector<v1::Blueprint>& blueprints, double expected_seconds) {
  std::vector<absl::Status> verdicts = VerifyAll(problem, blueprints, [] { return false; });
  std::vector<v1::Trial> trials;
  for (size_t i = 0; i < blueprints.size(); i++) {
    v1::WorkerRequest request;
    request.set_expected_seconds(expected_seconds);
    *request.mutable_check() = CandidateOf(problem, blueprints[i]);
    if (verdicts[i].ok()) verdicts[i] = Call(request, problem, {blueprints[i]}).status();
    RT_ASSIGN_OR_RETURN(trials.emplace_back(),
                        TrialOf(uses_.planner.catalog(), problem, blueprints[i], verdicts[i]));
  }
  return trials;
}

absl::StatusOr<std::vector<v1::Trial>> WorkerProfiler::Race(
    const Problem& problem, const std::vector<v1::Blueprint>& blueprints, double expected_seconds) {
  v1::WorkerRequest request;
  request.set_expected_seconds(expected_seconds);
  *request.mutable_race()->mutable_problem() = problem.ToProto();
  request.mutable_race()->mutable_blueprints()->Add(blueprints.begin(), blueprints.end());
  return Measure(request, problem, blueprints);
}

absl::Status WorkerProfiler::MeasureRoofline() {
  v1::WorkerRequest request;
  request.set_probe(true);
  RT_ASSIGN_OR_RETURN(const v1::WorkerReply reply, worker_->Call(request, should_stop_));
  uses_.roofline.Improve(reply.roofline());
  return absl::OkStatus();
}

}  // namespace rooftune
