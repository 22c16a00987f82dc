// Keeps each graph's schedule up to date as better kernels are found.
#ifndef ROOFTUNE_SERVER_COMPUTE_SCHEDULER_H_
#define ROOFTUNE_SERVER_COMPUTE_SCHEDULER_H_

#include <deque>
#include <memory>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/compute/kernel_cache.h"
#include "server/compute/schedule.h"
#include "server/graph/graph.h"

namespace rooftune {

using SchedulePtr = std::shared_ptr<const Schedule>;

// A graph that is run again and again, and its latest schedule. Thread-safe.
class ScheduledGraph {
 public:
  ScheduledGraph(graph::Graph graph, const ScheduleOptions& options)
      : graph_(std::move(graph)), options_(options) {}

 private:
  friend class Scheduler;

  const graph::Graph graph_;
  const ScheduleOptions options_;

  absl::Mutex mutex_;
  SchedulePtr schedule_ ABSL_GUARDED_BY(mutex_);
  bool rebuilding_ ABSL_GUARDED_BY(mutex_) = false;
};

// Thread-safe.
class Scheduler {
 public:
  // `kernels` must outlive it. Without `fuse`, each step runs as a kernel of its own.
  Scheduler(KernelCache& kernels, bool fuse);
  ~Scheduler();

  // Applies the passes that do not depend on which kernels exist. It gets no kernel yet.
  std::shared_ptr<ScheduledGraph> AddBatch(graph::Graph graph, const KernelTarget& target) const;
  std::shared_ptr<ScheduledGraph> AddFunction(graph::Graph graph, const KernelTarget& target) const;

  // Waits for a build only the first time, and when one of the kernels has been revoked. If one has
  // merely been superseded, this returns the old schedule and has another thread build the next.
  absl::StatusOr<SchedulePtr> ScheduleOf(const std::shared_ptr<ScheduledGraph>& graph,
                                         const ShouldStop& should_stop);

 private:
  absl::StatusOr<SchedulePtr> Build(const ScheduledGraph& graph, bool client_waits,
                                    const ShouldStop& should_stop);
  void RebuildUntilStopped();
  bool HasWork() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return stopping_ || !superseded_.empty();
  }

  KernelCache& kernels_;
  const bool fuse_;

  absl::Mutex mutex_;
  std::deque<std::weak_ptr<ScheduledGraph>> superseded_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::jthread rebuilder_;  // Last, so that it ends before the rest is destroyed.
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_COMPUTE_SCHEDULER_H_
