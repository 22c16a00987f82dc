#include "server/tuner/chooser.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/catalog/problems.h"
#include "proto/status_macros.h"
#include "server/tuner/audit.h"

namespace rooftune {
namespace {

// Another key's winner serves only if its routine expects this much of the best guess's speed here.
constexpr double kNearbyRoutineShare = 0.6;

// Goes through blueprints until one can serve.
class Shortlist {
 public:
  Shortlist(Station& station, const Problem& problem, const Evidence& evidence)
      : station_(station), problem_(problem), text_(problem.Text()), evidence_(evidence) {}

  bool decided() const { return choice_.ok(); }
  bool Took(const v1::Blueprint& blueprint) const {
    return decided() && choice_->kernel_id() == BlueprintText(blueprint);
  }
  const std::string& text() const { return text_; }

  void Offer(const v1::Blueprint& blueprint, v1::Origin origin) {
    if (!decided()) choice_ = Describe(blueprint, origin);
  }

  template <typename Filter>
  void Offer(const v1::Record& record, v1::Origin origin, const Filter& worthwhile) {
    for (const v1::Trial& finalist : record.finalists()) {
      if (decided()) return;
      if (!worthwhile(finalist.blueprint())) continue;
      Offer(finalist.blueprint(), origin);
      if (decided()) AddTiming(finalist);
    }
  }

  // The choice, or else the last refusal.
  absl::StatusOr<v1::Choice> Take() { return std::move(choice_); }

  void AddTiming(const v1::Trial& trial) {
    if (trial.problem() != text_) {
      const absl::StatusOr<ProblemPtr> timed = ParseProblem(trial.problem());
      if (!timed.ok()) return;
      *choice_->mutable_bound() = station_.Bound(**timed);
    }
    choice_->set_timed_problem(trial.problem());
    choice_->set_seconds(trial.seconds());
    choice_->set_efficiency(choice_->bound().seconds() / trial.seconds());
  }

 private:
  absl::StatusOr<v1::Choice> Describe(const v1::Blueprint& blueprint, v1::Origin origin) {
    v1::Choice choice;
    choice.set_kernel_id(BlueprintText(blueprint));
    if (evidence_.Bans(blueprint)) {
      return absl::FailedPreconditionError(
          absl::StrCat(choice.kernel_id(), " is banned for ", problem_.Key()));
    }
    RT_ASSIGN_OR_RETURN(*choice.mutable_plan(), station_.Prepare(problem_, blueprint));
    RT_ASSIGN_OR_RETURN(const std::optional<v1::Failure> verdict,
                        station_.ledger().Verdict(choice.plan().variant()));
    if (verdict && verdict->kind() != v1::FAILURE_KIND_NONE) {
      return absl::FailedPreconditionError(
          absl::StrCat(choice.kernel_id(), " failed verification: ", verdict->message()));
    }
    choice.set_verified(verdict.has_value());
    choice.set_device(station_.device().id());
    choice.set_problem(text_);
    choice.set_key(problem_.Key());
    choice.set_origin(origin);
    *choice.mutable_blueprint() = blueprint;
    *choice.mutable_bound() = *choice.mutable_problem_bound() = station_.Bound(problem_);
    return choice;
  }

  Station& station_;
  const Problem& problem_;
  const std::string text_;
  const Evidence& evidence_;
  absl::StatusOr<v1::Choice> choice_ = absl::UnimplementedError("no routine computes it");
};

constexpr auto kAnyBlueprint = [](const v1::Blueprint&) { return true; };

// Whether another key's winner is likelier to suit the problem than the routines' own guess. A tile
// that outgrows a size wastes the most, so sizes may shrink less than they may grow, unless the
// routines themselves would treat the two problems alike.
bool Resembles(Station& station, const Problem& problem, const v1::Blueprint& guess,
               const v1::Record& other) {
  constexpr int kMostDoublings = 2;
  constexpr int kMostHalvings = 1;
  const auto is_close = [](int here, int there) {
    return here - there <= kMostDoublings && there - here <= kMostHalvings;
  };
  if (std::ranges::equal(PositionOf(problem.Key()), PositionOf(other.key()), is_close)) return true;
  const absl::StatusOr<ProblemPtr> timed = ParseProblem(other.problem());
  if (!timed.ok()) return false;
  const auto guesses = station.catalog().Infer(**timed, station.device().info());
  return !guesses.empty() && BlueprintText(guesses[0]) == BlueprintText(guess);
}

void OfferUntuned(Station& station, const Problem& problem, const Evidence& evidence,
                  Shortlist& shortlist) {
  for (const v1::Record& record : evidence.outdated) {
    shortlist.Offer(record, v1::ORIGIN_NEARBY, kAnyBlueprint);
  }
  const auto guesses = station.catalog().Guesses(problem, station.device().info());
  if (guesses.empty()) return;
  const auto suits_problem = [&](const v1::Blueprint& blueprint) {
    return std::ranges::any_of(guesses, [&](const auto& guess) {
      return guess.second.routine() == blueprint.routine() &&
             guess.first >= kNearbyRoutineShare * guesses.begin()->first;
    });
  };
  for (const v1::Record& record : evidence.nearby) {
    if (shortlist.decided() || !Resembles(station, problem, guesses.begin()->second, record))
      continue;
    shortlist.Offer(record, v1::ORIGIN_NEARBY, suits_problem);
  }
  for (const auto& [efficiency, blueprint] : guesses) {
    shortlist.Offer(blueprint, v1::ORIGIN_DEFAULT);
  }
}

// Gives a pinned or forced choice its time, where a record has it among the finalists.
void AddKnownTiming(const Evidence& evidence, const v1::Blueprint& blueprint,
                    Shortlist& shortlist) {
  const v1::Record* const record = evidence.TunedOrShared("");
  if (record == nullptr || !shortlist.decided()) return;
  for (const v1::Trial& finalist : record->finalists()) {
    if (BlueprintText(finalist.blueprint()) == BlueprintText(blueprint)) {
      shortlist.AddTiming(finalist);
    }
  }
}

}  // namespace

absl::StatusOr<Selection> Choose(Station& station, const Problem& problem,
                                 const Evidence& evidence) {
  Shortlist shortlist(station, problem, evidence);
  for (const auto& [kernel_id, rule] : evidence.rules) {
    if (rule.kind() != v1::RULE_KIND_PIN) continue;
    shortlist.Offer(rule.blueprint(), v1::ORIGIN_PINNED);
    AddKnownTiming(evidence, rule.blueprint(), shortlist);
  }
  bool settled = shortlist.decided() || problem.empty() || !problem.tunable();
  bool wants_witness = false;
  for (const std::string& exact_problem : {shortlist.text(), std::string()}) {
    const v1::Record* const record = evidence.TunedOrShared(exact_problem);
    if (record == nullptr || shortlist.decided()) continue;
    const bool shared = record != evidence.Tuned(exact_problem);
    shortlist.Offer(*record, shared ? v1::ORIGIN_SHARED : v1::ORIGIN_TUNED, kAnyBlueprint);
    settled = settled || shortlist.Took(record->finalists(0).blueprint()) ||
              WinnerMayServe(station, record, evidence);
    wants_witness = shared && !record->exact() && WantsWitness(station, *record);
  }
  if (!shortlist.decided()) OfferUntuned(station, problem, evidence, shortlist);
  RT_ASSIGN_OR_RETURN(v1::Choice choice, shortlist.Take());
  return Selection{std::move(choice), !settled, wants_witness};
}

absl::StatusOr<Selection> ChooseForced(Station& station, const Problem& problem,
                                       const Evidence& evidence, const v1::Blueprint& blueprint) {
  Shortlist shortlist(station, problem, evidence);
  shortlist.Offer(blueprint, v1::ORIGIN_PINNED);
  AddKnownTiming(evidence, blueprint, shortlist);
  RT_ASSIGN_OR_RETURN(v1::Choice choice, shortlist.Take());
  return Selection{std::move(choice)};
}

bool WinnerMayServe(Station& station, const v1::Record* record, const Evidence& evidence) {
  if (record == nullptr) return false;
  const absl::StatusOr<ProblemPtr> timed = ParseProblem(record->problem());
  return timed.ok() &&
         ChooseForced(station, **timed, evidence, record->finalists(0).blueprint()).ok();
}

}  // namespace rooftune
