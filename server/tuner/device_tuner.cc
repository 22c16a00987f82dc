#include "server/tuner/device_tuner.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "kernels/core/failure.h"
#include "proto/status_macros.h"
#include "server/device/usable_cores.h"
#include "server/records/rules.h"
#include "server/search/levels.h"
#include "server/select/explain.h"
#include "server/tuner/borrowed_devices.h"
#include "server/worker/worker_main.h"

namespace rooftune {
namespace {

// Beside those that compile for a search: one that times, and one that verifies for clients.
constexpr int kOtherWorkers = 2;
// Launch overhead is much of such a kernel's time, so a miss gets it only a quick search.
constexpr double kTinyKernelSeconds = 20e-6;

// More workers than cores would finish a call's compiles no sooner, and each new one first loads
// the compiler, which on PoCL takes longer than a compile. With two, one slow check holds up
// nobody.
int MostWorkersForCalls() { return std::max(UsableCores(), 2); }

int DefaultCompileJobs(const v1::DeviceInfo& device) {
  constexpr int64_t kMostCompileJobs = 12;
  constexpr int64_t kGpuMemoryPerJob = int64_t{6} << 30;  // Each job's context takes a part.
  int64_t jobs = UsableCores();
  if (device.kind() == v1::DEVICE_KIND_GPU)
    jobs = std::min(jobs, device.memory_bytes() / kGpuMemoryPerJob);
  return static_cast<int>(std::clamp<int64_t>(jobs, 1, kMostCompileJobs));
}

absl::Status CheckTuneRequest(const v1::TuneRequest& request, double max_budget_seconds) {
  if (!v1::Level_IsValid(request.level())) {
    return absl::InvalidArgumentError(absl::StrFormat("unknown level number %d", request.level()));
  }
  if (request.budget_seconds() >= 0 && request.budget_seconds() <= max_budget_seconds)
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("the budget must be 0 to %g seconds, not %g",
                                                    max_budget_seconds, request.budget_seconds()));
}

}  // namespace

DeviceTuner::DeviceTuner(DeviceSlot& slot, DeviceCaches& caches, const Shared& shared,
                         const TunerOptions& options)
    : slot_(slot),
      caches_(caches),
      shared_(shared),
      options_(options),
      job_device_{slot.id(), slot.info().identity()},
      compile_jobs_(options.compile_jobs > 0 ? options.compile_jobs
                                             : DefaultCompileJobs(slot.info())),
      planner_(shared.catalog, slot.info(), caches.roofline),
      selector_(slot.id(), planner_, caches.records, caches.verdicts),
      workers_({WorkerArguments(slot.id(), slot.launcher().kind, shared.programs),
                absl::Seconds(options.hang_seconds)},
               slot, compile_jobs_ + kOtherWorkers, MostWorkersForCalls()),
      verifier_(slot, workers_, caches.verdicts),
      compiles_(verifier_, std::max(compile_jobs_ - 1, 1)),  // One is left for a call that waits.
      runner_(slot.id(), planner_, selector_, caches.records, caches.verdicts, shared.leases),
      thread_(
          slot, shared.jobs, workers_, caches.roofline.measured(),
          [this](ShouldStop stop) { return MakeProfiler(std::move(stop), /*with_helpers=*/true); },
          std::bind_front(&DeviceTuner::RunJob, this)) {
  if (options.policy != v1::POLICY_NEVER) shared.jobs.Restore(job_device_);
}

std::unique_ptr<Profiler> DeviceTuner::MakeProfiler(ShouldStop should_stop, bool with_helpers) {
  std::map<std::string, BorrowedDevices<Profiler>::Opener> openers;
  for (DeviceTuner* const other : with_helpers ? IdenticalDevices() : std::vector<DeviceTuner*>()) {
    openers[other->slot_.id()] = [other, should_stop] {
      return other->CanHelp() ? other->MakeProfiler(should_stop, /*with_helpers=*/false) : nullptr;
    };
  }
  const auto borrowed = std::make_shared<BorrowedDevices<Profiler>>(shared_.jobs, openers);
  const WorkerProfiler::Dependencies uses{planner_,
                                          verifier_,
                                          caches_.verdicts,
                                          caches_.roofline,
                                          load_,
                                          slot_.device().memory(),
                                          slot_.id(),
                                          [borrowed] { return borrowed->Refresh(); }};
  return std::make_unique<WorkerProfiler>(uses, workers_.Borrow(), compile_jobs_,
                                          std::move(should_stop));
}

JobOutcome DeviceTuner::RunJob(const TuningTask& task, Profiler& profiler,
                               const RunControl& control) {
  // Its result could not be kept.
  if (const absl::Status writable = shared_.store.writable(); !writable.ok())
    return JobOutcome::FromError(writable);
  JobOutcome outcome = runner_.Run(task, profiler, control);
  if (outcome.kind == JobOutcome::kTuned && !task.exact)
    shared_.misses.Remove(job_device_.identity, task.problem->Key());
  return outcome;
}

DeviceCounters DeviceTuner::Counters() const {
  DeviceCounters counters{.worker_restarts = workers_.restarts(),
                          .jobs = shared_.jobs.CountersOf(slot_.id())};
  std::ranges::copy(lookups_, counters.lookups.begin());
  return counters;
}

v1::Policy DeviceTuner::Resolve(v1::Policy policy) const {
  return policy == v1::POLICY_UNSPECIFIED ? options_.policy : policy;
}

absl::StatusOr<SelectOptions> DeviceTuner::OptionsFor(const Lookup& lookup) const {
  if (!v1::Policy_IsValid(lookup.policy)) {
    return absl::InvalidArgumentError(absl::StrFormat("unknown policy number %d", lookup.policy));
  }
  SelectOptions options{.frozen = Resolve(lookup.policy) == v1::POLICY_NEVER};
  if (!lookup.forced_kernel.empty()) {
    RT_ASSIGN_OR_RETURN(options.forced, ParseKernelId(shared_.catalog, lookup.forced_kernel));
  }
  return options;
}

TuningTask DeviceTuner::TaskFor(const ProblemPtr& problem, v1::Level level) const {
  if (level == v1::LEVEL_UNSPECIFIED) level = options_.level;
  const LevelLimits limits = LimitsOf(level);
  const double seconds = std::max(limits.seconds / compile_jobs_, limits.least_seconds);
  return {.problem = problem,
          .level = level,
          .budget_seconds = std::min(seconds, options_.max_budget_seconds)};
}

absl::StatusOr<Selection> DeviceTuner::SelectWithinLimit(const Problem& problem,
                                                         const SelectOptions& options) {
  RT_RETURN_IF_ERROR(planner_.CheckFits(problem));
  const double limit = options_.max_operation_seconds;
  // Without a roofline the estimates assume a very slow device.
  if (!caches_.roofline.measured() && planner_.GuessedSeconds(problem) > limit) AwaitRoofline();
  if (const double least = planner_.LeastSeconds(problem); least > limit) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("%s would take at least %.3g s on %s, and --max-operation-seconds is %g",
                        problem.Text(), least, slot_.id(), limit));
  }
  RT_ASSIGN_OR_RETURN(Selection selection, selector_.Select(problem, options));
  if (selection.expected_seconds > limit) {
    AwaitRoofline();
    selection.expected_seconds = planner_.ExpectedSeconds(problem, selection.choice);
  }
  if (selection.expected_seconds <= limit) return selection;
  return absl::ResourceExhaustedError(absl::StrFormat(
      "%s would take about %.3g s on %s with %s, and --max-operation-seconds is %g", problem.Text(),
      selection.expected_seconds, slot_.id(), selection.choice.kernel_id(), limit));
}

absl::Status DeviceTuner::TuneForLookup(const ProblemPtr& problem, const ShouldStop& should_stop) {
  RT_RETURN_IF_ERROR(planner_.CheckFits(*problem));
  TuningTask task = TaskFor(problem, options_.level);
  task.from_lookup = true;
  const JobOutcome outcome = shared_.jobs.AddAndWait(
      job_device_, task, [](const auto&, const auto*) {}, should_stop);
  // A paused job or a full disk stops tuning, and the best known kernel runs meanwhile.
  if (outcome.kind == JobOutcome::kPaused || !shared_.store.writable().ok())
    return absl::OkStatus();
  return outcome.error;
}

absl::StatusOr<Selection> DeviceTuner::SelectVerified(const Problem& problem, SelectOptions options,
                                                      const ShouldStop& should_stop) {
  constexpr size_t kMostUnverifiable = 3;
  absl::Status unverifiable;
  // Each verdict either settles the choice or takes one blueprint off the list.
  for (;;) {
    absl::StatusOr<Selection> selection = selector_.Select(problem, options);
    if (!selection.ok()) return unverifiable.ok() ? selection.status() : unverifiable;
    const v1::Choice& choice = selection->choice;
    if (choice.verified() || choice.plan().launches().empty()) return selection;
    absl::Status verdict = verifier_.Verify(choice.plan(), selection->expected_seconds,
                                            Borrower::kClientCall, should_stop);
    if (verdict.ok() || IsCandidatesFault(verdict)) continue;
    // Another kernel may need less memory to be verified.
    if (!absl::IsResourceExhausted(verdict) || options.excluded.size() == kMostUnverifiable)
      return verdict;
    unverifiable.Update(verdict);
    options.excluded.insert(choice.kernel_id());
  }
}

absl::StatusOr<Selection> DeviceTuner::Select(const ProblemPtr& problem, const Lookup& lookup,
                                              bool verified) {
  RT_ASSIGN_OR_RETURN(const SelectOptions options, OptionsFor(lookup));
  if (Resolve(lookup.policy) == v1::POLICY_WAIT) {
    RT_ASSIGN_OR_RETURN(const Selection before, selector_.Select(*problem, options));
    if (before.miss && !before.wants_retiming)
      RT_RETURN_IF_ERROR(TuneForLookup(problem, lookup.should_stop));
  }
  return verified ? SelectVerified(*problem, options, lookup.should_stop)
                  : selector_.Select(*problem, options);
}

Selection DeviceTuner::WithoutWaiting(const Problem& problem, Selection best) {
  const v1::Choice& choice = best.choice;
  // Whoever pinned a kernel, or tuned this very shape, expects to get that kernel.
  if (choice.verified() || choice.origin() == v1::ORIGIN_PINNED ||
      choice.timed_problem() == choice.problem())
    return best;
  const std::optional<Selection> spare = stand_ins_.Spare(problem);
  std::optional<Selection> other = stand_ins_.Find(problem, best, spare);
  const bool stands_in = other && compiles_.Add(best);
  if (spare && !spare->choice.verified() &&
      spare->choice.plan().variant() != choice.plan().variant())
    compiles_.Add(*spare);
  return stands_in ? *std::move(other) : std::move(best);
}

absl::StatusOr<Selection> DeviceTuner::SelectReady(const ProblemPtr& problem,
                                                   const Lookup& lookup) {
  RT_ASSIGN_OR_RETURN(const SelectOptions options, OptionsFor(lookup));
  RT_ASSIGN_OR_RETURN(Selection selection, SelectWithinLimit(*problem, options));
  // Only this policy lets a result's bits change.
  if (lookup.may_stand_in && Resolve(lookup.policy) == v1::POLICY_BACKGROUND)
    selection = WithoutWaiting(*problem, std::move(selection));
  if (!selection.choice.verified() ||
      (selection.miss && Resolve(lookup.policy) == v1::POLICY_WAIT)) {
    const std::string admitted = selection.choice.kernel_id();
    RT_ASSIGN_OR_RETURN(selection, Select(problem, lookup, /*verified=*/true));
    // The kernel that was admitted may have failed its check, and a slower one taken its place.
    if (selection.choice.kernel_id() != admitted) {
      RT_RETURN_IF_ERROR(
          SelectWithinLimit(*problem, {.forced = selection.choice.blueprint()}).status());
    }
  }
  RT_RETURN_IF_ERROR(
      verifier_.Precompile(selection.choice.plan(), selection.alignment, lookup.should_stop));
  if (!selection.stands_in && !options.forced) stand_ins_.Add(selection.choice);
  return selection;
}

absl::StatusOr<Selection> DeviceTuner::SelectToRun(const ProblemPtr& problem,
                                                   const Lookup& lookup) {
  constexpr absl::Duration kShortestStall = absl::Milliseconds(20);  // No compile is faster.
  const absl::Time start = absl::Now();
  RT_ASSIGN_OR_RETURN(Selection selection, SelectReady(problem, lookup));
  selection.usage = shared_.usage.CounterFor(selection.choice);
  if (const absl::Duration waited = absl::Now() - start;
      selection.usage != nullptr && waited > kShortestStall) {
    selection.usage->stall_seconds += absl::ToDoubleSeconds(waited);
  }
  return selection;
}

absl::StatusOr<Selection> DeviceTuner::Warm(const ProblemPtr& problem,
                                            const ShouldStop& should_stop) {
  AwaitRoofline();  // It can change the guess.
  const v1::Policy policy =
      options_.policy == v1::POLICY_WAIT ? v1::POLICY_BACKGROUND : options_.policy;
  return SelectReady(problem, {.policy = policy, .should_stop = should_stop});
}

absl::StatusOr<v1::Choice> DeviceTuner::Peek(const Problem& problem) {
  RT_ASSIGN_OR_RETURN(Selection selection,
                      selector_.Select(problem, {.frozen = options_.policy == v1::POLICY_NEVER}));
  return std::move(selection.choice);
}

absl::StatusOr<v1::ExplainResponse> DeviceTuner::Explain(const Problem& problem) {
  return ExplainChoice(caches_.records, slot_.id(), problem, Peek(problem));
}

void DeviceTuner::CountUse(const ProblemPtr& problem, const Selection& selection,
                           v1::Policy policy) {
  lookups_.at(selection.choice.origin())++;
  if (selection.usage != nullptr) {
    selection.usage->calls++;
    selection.usage->lost_seconds += selection.lost_seconds();
  }
  if (!selection.miss && !selection.wants_retiming) return;
  if (selection.miss) shared_.misses.Count(job_device_.identity, selection.choice);
  policy = Resolve(policy);
  // Under `wait` a search has run already, but nobody waits for a re-timing.
  if (policy == v1::POLICY_NEVER || (policy == v1::POLICY_WAIT && !selection.wants_retiming))
    return;
  if (!planner_.CheckFits(*problem).ok()) return;
  const bool tiny =
      selection.expected_seconds < kTinyKernelSeconds && options_.level == v1::LEVEL_BALANCED;
  TuningTask task = TaskFor(problem, tiny ? v1::LEVEL_QUICK : options_.level);
  task.exact = selection.retimes_exact_shape && selection.wants_retiming;
  task.from_lookup = true;
  shared_.jobs.AddBackground(job_device_, task, selection.lost_seconds());
}

absl::StatusOr<Selection> DeviceTuner::Tune(const ProblemPtr& problem,
                                            const v1::TuneRequest& request,
                                            const JobQueue::Watcher& watch,
                                            const ShouldStop& should_stop) {
  RT_RETURN_IF_ERROR(CheckTuneRequest(request, options_.max_budget_seconds));
  TuningTask task = TaskFor(problem, request.level());
  task.exact = request.exact();
  task.pass_if_leased = request.pass_if_leased();
  if (request.budget_seconds() > 0) task.budget_seconds = request.budget_seconds();
  if (request.force()) task.fresh_after = absl::Now();

  // A problem that nothing can run fails here, with the reason. An exact shape is never reduced.
  RT_RETURN_IF_ERROR(
      (task.exact ? SelectWithinLimit(*problem, {}) : selector_.Select(*problem)).status());
  RT_RETURN_IF_ERROR(planner_.CheckFits(*problem));
  RT_ASSIGN_OR_RETURN(const bool done, runner_.IsDone(task));
  if (!done && problem->tunable() && !problem->empty()) {
    RT_RETURN_IF_ERROR(shared_.jobs.AddAndWait(job_device_, task, watch, should_stop).error);
  }
  caches_.records.RevokeOlderChoices(problem->Key());
  return selector_.Select(*problem);
}

absl::Status DeviceTuner::SetRule(const ProblemPtr& problem, const v1::SetRuleRequest& request,
                                  const ShouldStop& should_stop) {
  RT_RETURN_IF_ERROR(CheckRuleRequest(*problem, request));
  if (request.lift()) return LiftRules(caches_.records, shared_.catalog, problem->Key(), request);

  v1::Rule rule;
  rule.set_kind(request.kind());
  const bool pin = request.kind() == v1::RULE_KIND_PIN;
  if (pin || request.kernel_id().empty()) {
    const Lookup lookup{v1::POLICY_BACKGROUND, request.kernel_id(), should_stop};
    RT_ASSIGN_OR_RETURN(const Selection selection, Select(problem, lookup, /*verified=*/pin));
    *rule.mutable_blueprint() = selection.choice.blueprint();
  } else {
    RT_ASSIGN_OR_RETURN(*rule.mutable_blueprint(),
                        ParseKernelId(shared_.catalog, request.kernel_id()));
  }
  if (!pin) {
    // A kernel that cannot run this shape may still run others of its key.
    absl::Status prepared = planner_.Prepare(*problem, rule.blueprint()).status();
    if (FailureKindOf(prepared) == v1::FAILURE_KIND_INVALID_CONFIG) return prepared;
    const std::string kernel_id = BlueprintText(rule.blueprint());
    if (!selector_.Select(*problem, {.excluded = {kernel_id}}).ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat("banning ", kernel_id, " would leave no kernel for ", problem->Text()));
    }
  }
  return AddRule(caches_.records, problem->Key(), rule);
}

absl::StatusOr<int> DeviceTuner::Forget(const Problem& problem) {
  const std::string key = problem.Key();
  shared_.jobs.Forget(job_device_.identity, key);
  // An overloaded machine can fake a hang or a crash, so those variants get another chance. One
  // that gave a wrong result does not: the small checks may be unable to show it again.
  RT_ASSIGN_OR_RETURN(const std::vector<v1::Trial> trials, caches_.records.Trials(key));
  for (const v1::Trial& trial : trials) {
    const v1::FailureKind kind = trial.failure().kind();
    if (kind != v1::FAILURE_KIND_HANG && kind != v1::FAILURE_KIND_CRASH) continue;
    const absl::StatusOr<v1::LaunchPlan> plan = planner_.Prepare(problem, trial.blueprint());
    if (plan.ok()) RT_RETURN_IF_ERROR(caches_.verdicts.Erase(plan->variant()));
  }
  return caches_.records.Forget(key);
}

absl::StatusOr<int> DeviceTuner::ForgetUserKey(const std::string& key) {
  shared_.jobs.Forget(job_device_.identity, key);
  return caches_.records.Forget(key);
}

}  // namespace rooftune
