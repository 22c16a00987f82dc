// Tries candidates on a device, for one search.
#ifndef ROOFTUNE_SERVER_TUNER_PROVING_GROUND_H_
#define ROOFTUNE_SERVER_TUNER_PROVING_GROUND_H_

#include <atomic>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/tuner/station.h"

namespace rooftune {

// Holds a worker, and counts that worker's buffers against the device's memory. A candidate's own
// failure comes back as a trial, and is remembered against its variant. An error is the
// environment's, or CANCELLED. Not thread-safe.
class ProvingGround {
 public:
  ProvingGround(Station& station, ShouldStop should_stop);
  ~ProvingGround();
  ProvingGround(const ProvingGround&) = delete;
  ProvingGround& operator=(const ProvingGround&) = delete;

  // What a search needs of the device's memory, apart from scratch buffers.
  static int64_t BytesToTime(const Problem& problem);

  absl::Duration time_waited() const { return worker_->time_waited(); }

  // Compiles and verifies all at once, and gives each one's verdict.
  std::vector<absl::Status> VerifyAll(const Problem& problem,
                                      const std::vector<v1::Blueprint>& blueprints,
                                      const ShouldStop& out_of_time);

  // The blueprint must be verified for the problem, here and in Race.
  absl::StatusOr<v1::Trial> Time(const Problem& problem, const v1::Blueprint& blueprint,
                                 double cutoff_seconds);

  // Verifies each, and checks its whole output. The trials have no time.
  absl::StatusOr<std::vector<v1::Trial>> Check(const Problem& problem,
                                               const std::vector<v1::Blueprint>& blueprints);

  absl::StatusOr<std::vector<v1::Trial>> Race(const Problem& problem,
                                              const std::vector<v1::Blueprint>& blueprints);

  absl::Status MeasureRoofline() { return station_.MeasureRoofline(*worker_, should_stop_); }

  // A trial with this outcome and no time, unless the outcome is no fault of the candidate.
  absl::StatusOr<v1::Trial> TrialOf(const Problem& problem, const v1::Blueprint& blueprint,
                                    const absl::Status& outcome) const;

 private:
  absl::StatusOr<v1::WorkerReply> Call(v1::WorkerRequest request, const Problem& problem,
                                       const std::vector<v1::Blueprint>& blueprints);

  // Repeats a timing that other programs' load disturbed, a few times.
  absl::StatusOr<std::vector<v1::Trial>> Measure(const v1::WorkerRequest& request,
                                                 const Problem& problem,
                                                 const std::vector<v1::Blueprint>& blueprints);

  Station& station_;
  MemoryPool& memory_;
  const ShouldStop should_stop_;
  const std::shared_ptr<Worker> worker_;
  std::atomic<bool> memory_recalled_ = false;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_PROVING_GROUND_H_
