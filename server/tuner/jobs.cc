#include "server/tuner/jobs.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "kernels/probe/roofline.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr size_t kFinishedKept = 100;
constexpr absl::Duration kStopPoll = absl::Milliseconds(50);

// After a failure of the environment. Each retry waits twice as long as the one before.
constexpr int kRetries = 3;
constexpr absl::Duration kFirstWaitedRetry = absl::Milliseconds(250);
constexpr absl::Duration kFirstBackgroundRetry = absl::Seconds(5);

constexpr absl::Duration kLeasePoll = absl::Seconds(1);  // While another node tunes the key.

bool HasEnded(const v1::Job& job) { return job.state() >= v1::JOB_STATE_DONE; }

}  // namespace

Jobs::Subject Jobs::SubjectOf(const Station& station, const TuningTask& task) {
  return {&station.ledger(), task.problem->Key(), task.exact_problem()};
}

void Jobs::Assign(Job& job, const TuningTask& task) {
  job.task = task;
  job.retries = 0;
  job.status.set_problem(task.problem->Text());
  job.status.set_level(task.level);
  job.status.set_budget_seconds(task.budget_seconds);
  job.status.clear_spent_seconds();
  Requeue(job);
}

void Jobs::Requeue(Job& job) {
  job.status.set_state(v1::JOB_STATE_QUEUED);
  job.not_before = absl::InfinitePast();
  job.interrupted = true;
}

Jobs::JobPtr Jobs::Add(Station& station, const TuningTask& task) {
  const auto job = std::make_shared<Job>();
  job->station = &station;
  job->subject = SubjectOf(station, task);
  job->status.set_id(++last_id_);
  job->status.set_device(station.device().id());
  job->status.set_key(std::get<1>(job->subject));
  job->status.set_exact(task.exact);
  Assign(*job, task);
  changed_.SignalAll();
  return unfinished_[job->subject] = job;
}

void Jobs::RunInBackground(Station& station, const TuningTask& task, double spent_seconds) {
  const Subject subject = SubjectOf(station, task);
  const Cost cost = task.problem->cost();
  const absl::MutexLock lock(&mutex_);
  if (!unfinished_.contains(subject)) {
    if (unfinished_.size() >= limit_ || given_up_.contains(subject)) return;
    const JobPtr added = Add(station, task);
    added->status.set_background(true);
    added->status.set_spent_seconds(spent_seconds);
  }
  Cost& missed = unfinished_[subject]->missed;
  missed.arithmetic = cost.arithmetic;
  missed.operations += cost.operations;
  missed.bytes_read += cost.bytes_read;
  missed.bytes_written += cost.bytes_written;
}

absl::StatusOr<Jobs::JobPtr> Jobs::Join(Station& station, const TuningTask& task) {
  const auto found = unfinished_.find(SubjectOf(station, task));
  if (found == unfinished_.end() && unfinished_.size() >= limit_) {
    return absl::ResourceExhaustedError(
        absl::StrCat(limit_, " tuning jobs are queued already, which is the limit"));
  }
  const JobPtr job = found == unfinished_.end() ? Add(station, task) : found->second;
  const bool asks_more = task.level > job->task.level || task.fresh_after > job->task.fresh_after;
  if (job->waiters == 0 || asks_more) {
    TuningTask wanted = task;
    if (job->waiters > 0) wanted.level = std::max(task.level, job->task.level);
    Assign(*job, wanted);
  }
  job->task.pass_if_leased &= task.pass_if_leased;
  job->waiters++;
  for (const auto& [subject, other] : unfinished_) {
    const bool in_the_way = other->station == job->station && other->waiters == 0 &&
                            other->status.state() == v1::JOB_STATE_RUNNING;
    if (in_the_way) Requeue(*other);
  }
  changed_.SignalAll();
  return job;
}

absl::Status Jobs::RunAndWait(Station& station, const TuningTask& task, const Watcher& watch,
                              const ShouldStop& should_stop) {
  JobPtr job;
  size_t trials_seen = 0;
  {
    const absl::MutexLock lock(&mutex_);
    RT_ASSIGN_OR_RETURN(job, Join(station, task));
    trials_seen = job->trials.size();
  }
  for (v1::Job seen; !HasEnded(seen) && !should_stop() && !shutting_down_;) {
    std::optional<v1::Trial> trial;
    {
      const absl::MutexLock lock(&mutex_);
      if (trials_seen < job->trials.size()) {
        trial = job->trials[trials_seen++];
      } else if (job->status.state() == seen.state()) {
        changed_.WaitWithTimeout(&mutex_, kStopPoll);
        continue;
      }
      seen = job->status;
      // The end comes after the last trial.
      if (trial && HasEnded(seen)) seen.set_state(v1::JOB_STATE_RUNNING);
    }
    watch(seen, trial ? &*trial : nullptr);
  }
  {
    const absl::MutexLock lock(&mutex_);
    if (--job->waiters == 0) job->trials = {};
    if (HasEnded(job->status)) return job->outcome;
    if (shutting_down_) return absl::UnavailableError("the daemon is shutting down");
    if (job->waiters > 0) return absl::CancelledError("the call was cancelled");
    End(job, absl::CancelledError("nobody waits for the job any more"));
  }
  Persist(*job);
  return absl::CancelledError("the call was cancelled");
}

Jobs::JobPtr Jobs::Pick(Station& station) const {
  const std::shared_ptr<const v1::Roofline> roofline = station.ledger().roofline();
  const auto urgency = [&](const Job& job) {
    const bool awaited = job.waiters > 0;
    return std::tuple(awaited, awaited ? 0 : BoundOf(job.missed, *roofline).seconds(),
                      -job.status.id());
  };
  const absl::Time now = absl::Now();
  JobPtr picked;
  for (const auto& [subject, job] : unfinished_) {
    const bool ready = job->station == &station && job->status.state() == v1::JOB_STATE_QUEUED &&
                       job->not_before <= now;
    if (ready && (picked == nullptr || urgency(*job) > urgency(*picked))) picked = job;
  }
  return picked;
}

void Jobs::RunNext(Station& station, absl::Duration patience, const Runner& run) {
  JobPtr job;
  TuningTask task;
  TuningControl control{
      .should_stop = [&] { return job->interrupted || shutting_down_; },
      .report = [&](const auto& progress, const auto* trial) { Report(*job, progress, trial); }};
  {
    const absl::MutexLock lock(&mutex_);
    job = Pick(station);
    if (job == nullptr) {
      if (!shutting_down_) changed_.WaitWithTimeout(&mutex_, patience);
      return;
    }
    job->status.set_state(v1::JOB_STATE_RUNNING);
    job->interrupted = false;
    job->in_run = true;
    task = job->task;
    control.spent_seconds = job->status.spent_seconds();
    control.insist_on_quiet = job->waiters == 0 && job->retries < kRetries;
    changed_.SignalAll();
  }
  Persist(*job);
  const absl::Status outcome = run(task, control);
  {
    const absl::MutexLock lock(&mutex_);
    job->in_run = false;
    if (!job->interrupted && !shutting_down_) Settle(job, outcome);
    changed_.SignalAll();
  }
  Persist(*job);
}

void Jobs::Report(Job& job, const TuningProgress& progress, const v1::Trial* trial) {
  if (trial != nullptr) job.station->tally().trials.at(trial->failure().kind())++;
  {
    const absl::MutexLock lock(&mutex_);
    if (job.status.state() == v1::JOB_STATE_QUEUED && job.waiters > 0)
      return;  // It has a new task.
    job.status.set_spent_seconds(progress.spent_seconds);
    job.status.set_trials(progress.trials);
    job.status.set_best_kernel_id(BlueprintText(progress.best.blueprint()));
    job.status.set_best_seconds(progress.best.seconds());
    job.status.set_best_efficiency(progress.best_efficiency);
    if (trial != nullptr && job.waiters > 0) job.trials.push_back(*trial);
    changed_.SignalAll();
  }
  Persist(job);
}

void Jobs::Settle(const JobPtr& job, const absl::Status& outcome) {
  if (absl::IsAlreadyExists(outcome)) {
    if (job->task.pass_if_leased) return End(job, outcome);
    Requeue(*job);
    job->not_before = absl::Now() + kLeasePoll;
    return;
  }
  if (absl::IsResourceExhausted(outcome) && job->retries < kRetries) {
    const absl::Duration first = job->waiters > 0 ? kFirstWaitedRetry : kFirstBackgroundRetry;
    Requeue(*job);
    job->not_before = absl::Now() + first * (1 << job->retries++);
    return;
  }
  if (!outcome.ok()) {
    spdlog::warn("cannot tune {}: {}", job->status.problem(), absl::CHexEscape(outcome.message()));
    if (!absl::IsResourceExhausted(outcome)) given_up_.insert(job->subject);
  }
  End(job, outcome);
}

void Jobs::End(const JobPtr& job, const absl::Status& outcome) {
  const v1::JobState otherwise = absl::IsCancelled(outcome) || absl::IsAlreadyExists(outcome)
                                     ? v1::JOB_STATE_CANCELLED
                                     : v1::JOB_STATE_FAILED;
  job->status.set_state(outcome.ok() ? v1::JOB_STATE_DONE : otherwise);
  job->status.set_error(std::string(outcome.message()));
  job->station->tally().ended_jobs.at(job->status.state())++;
  job->outcome = outcome;
  job->interrupted = true;
  if (outcome.ok()) given_up_.erase(job->subject);
  finished_.push_back(job);
  if (finished_.size() > kFinishedKept) finished_.pop_front();
  unfinished_.erase(job->subject);
  changed_.SignalAll();
}

void Jobs::Persist(const Job& job) {
  const absl::MutexLock in_order(&persist_mutex_);
  v1::UnfinishedSearch search;
  bool ended = false;
  {
    const absl::MutexLock lock(&mutex_);
    ended = HasEnded(job.status);
    if (ended && unfinished_.contains(job.subject)) return;  // A newer job has taken its place.
    *search.mutable_device() = job.station->ledger().device();
    search.set_key(job.status.key());
    search.set_problem(job.status.problem());
    search.set_exact(job.status.exact());
    search.set_level(job.status.level());
    search.set_budget_seconds(job.status.budget_seconds());
    search.set_spent_seconds(job.status.spent_seconds());
  }
  ResultStore& store = job.station->ledger().store();
  WarnIfNotStored(ended ? store.DeleteSearch(search) : store.PutSearch(search));
}

absl::StatusOr<v1::Job> Jobs::Control(int64_t id, v1::JobAction action) {
  absl::ReleasableMutexLock lock(&mutex_);
  const auto found = std::ranges::find(unfinished_, id,
                                       [](const auto& entry) { return entry.second->status.id(); });
  if (found == unfinished_.end()) {
    return absl::NotFoundError(absl::StrCat("no unfinished job has the number ", id));
  }
  const JobPtr job = found->second;
  if (action == v1::JOB_ACTION_PAUSE) {
    job->status.set_state(v1::JOB_STATE_PAUSED);
    job->interrupted = true;
  } else if (action == v1::JOB_ACTION_RESUME) {
    if (job->status.state() == v1::JOB_STATE_PAUSED) Requeue(*job);
  } else if (action == v1::JOB_ACTION_CANCEL) {
    given_up_.insert(job->subject);
    End(job, absl::CancelledError(absl::StrCat("job ", id, " was cancelled")));
  } else {
    return absl::InvalidArgumentError("the action must be pause, resume or cancel");
  }
  const v1::Job status = job->status;
  changed_.SignalAll();
  lock.Release();
  if (HasEnded(status)) Persist(*job);
  return status;
}

void Jobs::Forget(Station& station, const std::string& key) {
  const auto concerned = [&](const Subject& subject) {
    return std::get<0>(subject) == &station.ledger() && std::get<1>(subject) == key;
  };
  const absl::MutexLock lock(&mutex_);
  std::erase_if(given_up_, concerned);
  for (const auto& [subject, job] : std::map(unfinished_)) {
    if (!concerned(subject) || HasEnded(job->status)) continue;
    End(job, absl::CancelledError("its key was forgotten"));
    while (job->in_run)
      changed_.Wait(&mutex_);
  }
}

std::vector<v1::Job> Jobs::List() const {
  std::vector<v1::Job> listed;
  const absl::MutexLock lock(&mutex_);
  for (const JobPtr& job : finished_) {
    listed.push_back(job->status);
  }
  for (const auto& [subject, job] : unfinished_) {
    listed.push_back(job->status);
  }
  std::ranges::sort(listed, {}, &v1::Job::id);
  return listed;
}

void Jobs::Shutdown() {
  const absl::MutexLock lock(&mutex_);
  shutting_down_ = true;
  changed_.SignalAll();
}

}  // namespace rooftune
