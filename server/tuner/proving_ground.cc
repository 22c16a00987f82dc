#include "server/tuner/proving_ground.h"

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "kernels/core/failure.h"
#include "kernels/probe/roofline.h"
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

ProvingGround::ProvingGround(Station& station, ShouldStop should_stop)
    : station_(station),
      memory_(station.device().memory()),
      should_stop_(std::move(should_stop)),
      worker_(station.workers().Borrow()) {}

ProvingGround::~ProvingGround() {
  worker_->ReleaseMemory();
  memory_.EndLoan();
}

int64_t ProvingGround::BytesToTime(const Problem& problem) {
  int64_t bytes = 0;
  for (const std::vector<Layout>* layouts : {&problem.inputs(), &problem.outputs()}) {
    for (const Layout& layout : *layouts) {
      bytes += layout.buffer_bytes();
    }
  }
  return bytes * RotationSets(problem.cost());
}

absl::StatusOr<v1::Trial> ProvingGround::TrialOf(const Problem& problem,
                                                 const v1::Blueprint& blueprint,
                                                 const absl::Status& outcome) const {
  if (!outcome.ok() && !IsCandidatesFault(outcome)) return outcome;
  v1::Trial trial;
  *trial.mutable_blueprint() = blueprint;
  trial.set_routine_hash(station_.catalog().Find(blueprint.routine())->hash());
  trial.set_problem(problem.Text());
  trial.set_unix_millis(absl::ToUnixMillis(absl::Now()));
  if (!outcome.ok()) *trial.mutable_failure() = ToFailure(outcome);
  return trial;
}

std::vector<absl::Status> ProvingGround::VerifyAll(const Problem& problem,
                                                   const std::vector<v1::Blueprint>& blueprints,
                                                   const ShouldStop& out_of_time) {
  std::vector<absl::Status> verdicts(blueprints.size());
  std::atomic<size_t> next = 0;
  const auto verify = [&] {
    for (size_t i = next++; i < blueprints.size(); i = next++) {
      const absl::StatusOr<v1::LaunchPlan> plan = station_.Prepare(problem, blueprints[i]);
      verdicts[i] = plan.ok()
                        ? station_.Verify(*plan, [&] { return should_stop_() || out_of_time(); })
                        : plan.status();
    }
  };
  std::vector<std::jthread> threads(station_.compile_jobs());
  std::ranges::generate(threads, [&] { return std::jthread(verify); });
  threads.clear();
  return verdicts;
}

absl::StatusOr<v1::WorkerReply> ProvingGround::Call(v1::WorkerRequest request,
                                                    const Problem& problem,
                                                    const std::vector<v1::Blueprint>& blueprints) {
  int64_t scratch_bytes = 0;
  std::string variant;
  for (const v1::Blueprint& blueprint : blueprints) {
    RT_ASSIGN_OR_RETURN(const v1::LaunchPlan plan, station_.Prepare(problem, blueprint));
    scratch_bytes += std::reduce(plan.scratch_bytes().begin(), plan.scratch_bytes().end());
    variant = plan.variant();
  }
  RT_RETURN_IF_ERROR(
      memory_.Lend(BytesToTime(problem) + scratch_bytes, [this] { memory_recalled_ = true; }));
  request.set_bound_seconds(station_.Bound(problem).seconds());
  absl::StatusOr<v1::WorkerReply> reply =
      worker_->Call(request, [this] { return memory_recalled_ || should_stop_(); });
  if (memory_recalled_) return absl::ResourceExhaustedError("clients needed the device's memory");

  // Of several, none can be blamed.
  if (IsCandidatesFault(reply.status()) && blueprints.size() == 1) {
    station_.ledger().SetVerdict(variant, reply.status());
  }
  return reply;
}

absl::StatusOr<std::vector<v1::Trial>> ProvingGround::Measure(
    const v1::WorkerRequest& request, const Problem& problem,
    const std::vector<v1::Blueprint>& blueprints) {
  v1::WorkerReply calmest;
  bool disturbed = true;
  for (int attempt = 0; attempt < kTimingAttempts && disturbed; attempt++) {
    RT_ASSIGN_OR_RETURN(const v1::WorkerReply reply, Call(request, problem, blueprints));
    if (attempt == 0 || reply.calibration_seconds() < calmest.calibration_seconds()) {
      calmest = reply;
    }
    disturbed = station_.ShowsOtherLoad(reply.calibration_seconds());
  }
  std::vector<v1::Trial> trials;
  for (const v1::Measurement& measurement : calmest.measurements()) {
    RT_ASSIGN_OR_RETURN(v1::Trial trial,
                        TrialOf(problem, blueprints[trials.size()], absl::OkStatus()));
    trial.set_seconds(measurement.seconds());
    trial.set_spread(measurement.spread());
    trial.set_disturbed(disturbed);
    trials.push_back(std::move(trial));
  }
  return trials;
}

absl::StatusOr<v1::Trial> ProvingGround::Time(const Problem& problem,
                                              const v1::Blueprint& blueprint,
                                              double cutoff_seconds) {
  v1::WorkerRequest request;
  *request.mutable_time()->mutable_candidate() = CandidateOf(problem, blueprint);
  request.mutable_time()->set_cutoff_seconds(cutoff_seconds);
  const absl::StatusOr<std::vector<v1::Trial>> trials = Measure(request, problem, {blueprint});
  if (!trials.ok()) return TrialOf(problem, blueprint, trials.status());
  return trials->front();
}

absl::StatusOr<std::vector<v1::Trial>> ProvingGround::Check(
    const Problem& problem, const std::vector<v1::Blueprint>& blueprints) {
  std::vector<absl::Status> verdicts = VerifyAll(problem, blueprints, [] { return false; });
  std::vector<v1::Trial> trials;
  for (size_t i = 0; i < blueprints.size(); i++) {
    v1::WorkerRequest request;
    *request.mutable_check() = CandidateOf(problem, blueprints[i]);
    if (verdicts[i].ok()) verdicts[i] = Call(request, problem, {blueprints[i]}).status();
    RT_ASSIGN_OR_RETURN(trials.emplace_back(), TrialOf(problem, blueprints[i], verdicts[i]));
  }
  return trials;
}

absl::StatusOr<std::vector<v1::Trial>> ProvingGround::Race(
    const Problem& problem, const std::vector<v1::Blueprint>& blueprints) {
  v1::WorkerRequest request;
  *request.mutable_race()->mutable_problem() = problem.ToProto();
  request.mutable_race()->mutable_blueprints()->Add(blueprints.begin(), blueprints.end());
  return Measure(request, problem, blueprints);
}

}  // namespace rooftune
