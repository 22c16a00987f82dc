// The searches that are wanted, and which runs next.
#ifndef ROOFTUNE_SERVER_TUNER_JOBS_H_
#define ROOFTUNE_SERVER_TUNER_JOBS_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "rooftune/v1/tuning.pb.h"
#include "server/tuner/tuning_run.h"

namespace rooftune {

// There is at most one unfinished job for a key on a kind of device. Those that someone waits for
// run first, in their order, and then the background ones, the most costly first. A job is paused
// or put aside by stopping its run: the next run takes up its stored trials. Thread-safe.
class Jobs {
 public:
  using Watcher = std::function<void(const v1::Job&, const v1::Trial*)>;
  using Runner = std::function<absl::Status(const TuningTask&, const TuningControl&)>;

  // `limit` is for unfinished jobs.
  explicit Jobs(size_t limit) : limit_(limit) {}

  // Queues the task, or adds to the cost of its job. It does nothing past the limit, or if an
  // earlier job for the key failed or was cancelled.
  void RunInBackground(Station& station, const TuningTask& task, double spent_seconds = 0);

  // Queues the task or joins its job, and returns its outcome. `watch` sees each trial and change
  // of state. The job is cancelled if all who wait for it stop.
  absl::Status RunAndWait(Station& station, const TuningTask& task, const Watcher& watch,
                          const ShouldStop& should_stop);

  // Runs the station's next job, if one comes within `patience`.
  void RunNext(Station& station, absl::Duration patience, const Runner& run);

  absl::StatusOr<v1::Job> Control(int64_t id, v1::JobAction action);

  // Cancels the key's jobs, waits until none runs, and lets a miss queue one again.
  void Forget(Station& station, const std::string& key);

  std::vector<v1::Job> List() const;

  // Stops all runs and waits. Their searches stay in the store, for the daemon's next run.
  void Shutdown();
  bool shutting_down() const { return shutting_down_; }

 private:
  using Subject = std::tuple<const Ledger*, std::string, std::string>;  // Key and exact problem.

  struct Job {
    Station* station = nullptr;
    Subject subject;
    TuningTask task;
    v1::Job status;
    absl::Status outcome;
    std::vector<v1::Trial> trials;  // Kept only while someone waits.
    Cost missed;                    // The sum over the misses that asked for it.
    int waiters = 0;
    int retries = 0;
    bool in_run = false;
    absl::Time not_before = absl::InfinitePast();
    std::atomic<bool> interrupted = false;
  };
  using JobPtr = std::shared_ptr<Job>;

  static Subject SubjectOf(const Station& station, const TuningTask& task);
  static void Assign(Job& job, const TuningTask& task);
  static void Requeue(Job& job);

  JobPtr Add(Station& station, const TuningTask& task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<JobPtr> Join(Station& station, const TuningTask& task)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  JobPtr Pick(Station& station) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Settle(const JobPtr& job, const absl::Status& outcome) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void End(const JobPtr& job, const absl::Status& outcome) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Report(Job& job, const TuningProgress& progress, const v1::Trial* trial);

  // Stores an unfinished job's search, or deletes a finished one's.
  void Persist(const Job& job) ABSL_LOCKS_EXCLUDED(mutex_);

  const size_t limit_;
  std::atomic<bool> shutting_down_ = false;

  absl::Mutex persist_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);

  mutable absl::Mutex mutex_;  // Also guards every Job.
  absl::CondVar changed_;
  int64_t last_id_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<Subject, JobPtr> unfinished_ ABSL_GUARDED_BY(mutex_);
  std::deque<JobPtr> finished_ ABSL_GUARDED_BY(mutex_);  // The latest few.
  std::set<Subject> given_up_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_JOBS_H_
