#include "server/compute/scheduler.h"

#include "proto/status_macros.h"
#include "server/graph/rewrite.h"

namespace rooftune {

Scheduler::Scheduler(KernelCache& kernels, bool fuse)
    : kernels_(kernels), fuse_(fuse), rebuilder_([this] { RebuildUntilStopped(); }) {}

Scheduler::~Scheduler() {
  const absl::MutexLock lock(&mutex_);
  stopping_ = true;
}

std::shared_ptr<ScheduledGraph> Scheduler::AddBatch(graph::Graph graph,
                                                    const KernelTarget& target) const {
  if (fuse_) graph = graph::RewriteBatch(std::move(graph));
  return std::make_shared<ScheduledGraph>(std::move(graph),
                                          ScheduleOptions{.target = target, .fuse = fuse_});
}

std::shared_ptr<ScheduledGraph> Scheduler::AddFunction(graph::Graph graph,
                                                       const KernelTarget& target) const {
  graph =
      fuse_ ? graph::RewriteFunction(std::move(graph)) : graph::RemoveDeadNodes(std::move(graph));
  return std::make_shared<ScheduledGraph>(
      std::move(graph), ScheduleOptions{.target = target, .fuse = fuse_, .is_function = true});
}

absl::StatusOr<SchedulePtr> Scheduler::Build(const ScheduledGraph& graph, bool client_waits,
                                             const ShouldStop& should_stop) {
  ScheduleOptions options = graph.options_;
  options.target.may_stand_in = client_waits;
  RT_ASSIGN_OR_RETURN(Schedule schedule,
                      BuildSchedule(graph.graph_, options, kernels_, should_stop));
  return std::make_shared<const Schedule>(std::move(schedule));
}

absl::StatusOr<SchedulePtr> Scheduler::ScheduleOf(const std::shared_ptr<ScheduledGraph>& graph,
                                                  const ShouldStop& should_stop) {
  {
    const absl::MutexLock lock(&graph->mutex_);
    const Freshness freshness =
        graph->schedule_ == nullptr ? Freshness::kRevoked : graph->schedule_->freshness();
    if (freshness == Freshness::kSuperseded && !std::exchange(graph->rebuilding_, true)) {
      const absl::MutexLock queue_lock(&mutex_);
      superseded_.push_back(graph);
    }
    if (freshness != Freshness::kRevoked) return graph->schedule_;
  }
  RT_ASSIGN_OR_RETURN(SchedulePtr schedule, Build(*graph, /*client_waits=*/true, should_stop));
  const absl::MutexLock lock(&graph->mutex_);
  return graph->schedule_ = std::move(schedule);
}

void Scheduler::RebuildUntilStopped() {
  const ShouldStop should_stop = [this] {
    const absl::MutexLock lock(&mutex_);
    return stopping_;
  };
  for (;;) {
    std::weak_ptr<ScheduledGraph> next;
    {
      const absl::MutexLock lock(&mutex_, absl::Condition(this, &Scheduler::HasWork));
      if (stopping_) return;
      next = std::move(superseded_.front());
      superseded_.pop_front();
    }
    const std::shared_ptr<ScheduledGraph> graph = next.lock();
    if (graph == nullptr) continue;
    // After a failure there is no schedule, so the next call builds one and gets the error itself.
    SchedulePtr schedule = Build(*graph, /*client_waits=*/false, should_stop).value_or(nullptr);
    const absl::MutexLock lock(&graph->mutex_);
    graph->schedule_.swap(schedule);
    graph->rebuilding_ = false;
  }
}

}  // namespace rooftune
