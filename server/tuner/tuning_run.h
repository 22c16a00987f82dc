// Tuning one key, from its seeds to its record.
#ifndef ROOFTUNE_SERVER_TUNER_TUNING_RUN_H_
#define ROOFTUNE_SERVER_TUNER_TUNING_RUN_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/tuner/station.h"

namespace rooftune {

struct TuningTask {
  std::string exact_problem() const { return exact ? problem->Text() : ""; }

  ProblemPtr problem;
  bool exact = false;
  v1::Level level = v1::LEVEL_BALANCED;
  double budget_seconds = 0;
  absl::Time fresh_after = absl::InfinitePast();  // Earlier trials and records do not count.
  bool pass_if_leased = false;                    // As in TuneRequest.
};

struct TuningProgress {
  double spent_seconds = 0;  // Waiting for clients to leave the device does not count.
  int trials = 0;
  v1::Trial best;
  double best_efficiency = 0;
};

struct TuningControl {
  ShouldStop should_stop;
  // The trial is null where only the time has moved on.
  std::function<void(const TuningProgress&, const v1::Trial*)> report;
  double spent_seconds = 0;  // By earlier runs of the task.
  // Whether to fail, rather than keep a record, if other programs' load disturbs the finals.
  bool insist_on_quiet = false;
};

// Takes up the stored trials, searches on, and stores a record. RESOURCE_EXHAUSTED means that it is
// worth another run later. For the one thread that tunes on the station.
absl::Status RunTuning(Station& station, const TuningTask& task, const TuningControl& control);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_TUNING_RUN_H_
