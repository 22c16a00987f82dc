#include "server/select/kernel_selector.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "kernels/catalog/problems.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// Another key's winner is used only if its routine expects this much of the best guess's speed.
constexpr double kNearbyRoutineShare = 0.6;
constexpr int kEnoughWitnesses = 3;

// Whether another key's winner is likelier to suit the problem than the routines' own guess. A tile
// that is larger than the problem wastes the most, so sizes may shrink less than they may grow,
// unless the routines would guess the same kernel for both problems.
bool Resembles(const Catalog& catalog, const v1::DeviceInfo& device, const Problem& problem,
               const v1::Blueprint& guess, const v1::Record& other) {
  constexpr int kMostDoublings = 2;
  constexpr int kMostHalvings = 1;
  const auto is_close = [](int here, int there) {
    return here - there <= kMostDoublings && there - here <= kMostHalvings;
  };
  if (std::ranges::equal(PositionOf(problem.Key()), PositionOf(other.key()), is_close)) return true;
  const absl::StatusOr<ProblemPtr> timed = ParseProblem(other.problem());
  if (!timed.ok()) return false;
  const auto guesses = catalog.Infer(**timed, device);
  return !guesses.empty() && BlueprintText(guesses[0]) == BlueprintText(guess);
}

}  // namespace

// Is offered blueprints in order of preference, and keeps the first that may run.
class KernelSelector::Shortlist {
 public:
  using Filter = std::function<bool(const v1::Blueprint&)>;

  Shortlist(const KernelSelector& selector, const Problem& problem, const KeyRecords& known,
            const SelectOptions& options = {})
      : selector_(selector),
        problem_(problem),
        text_(problem.Text()),
        known_(known),
        excluded_(options.excluded),
        alignment_(options.alignment) {}

  const std::string& text() const { return text_; }
  bool decided() const { return choice_.ok(); }
  bool Took(const v1::Blueprint& blueprint) const {
    return decided() && choice_->kernel_id() == BlueprintText(blueprint);
  }

  void Offer(const v1::Blueprint& blueprint, v1::Origin origin) {
    if (!decided() && !excluded_.contains(BlueprintText(blueprint)))
      choice_ = Describe(blueprint, origin);
  }

  // An operator's or a request's own choice. It gets a time if the key's record has one for it.
  void OfferPinned(const v1::Blueprint& blueprint) {
    if (decided()) return;
    Offer(blueprint, v1::ORIGIN_PINNED);
    const v1::Record* const record = known_.TunedOrShared("");
    if (record == nullptr) return;
    for (const v1::Trial& finalist : record->finalists()) {
      if (Took(finalist.blueprint())) AddTiming(finalist);
    }
  }

  void OfferFinalists(const v1::Record& record, v1::Origin origin,
                      const Filter& worthwhile = nullptr) {
    for (const v1::Trial& finalist : record.finalists()) {
      if (decided()) return;
      if (worthwhile && !worthwhile(finalist.blueprint())) continue;
      Offer(finalist.blueprint(), origin);
      if (decided() && AddTiming(finalist) && record.key() == choice_->key())
        choice_->set_unfused_seconds(record.unfused_seconds());
    }
  }

  // Moves the choice into `selection`, or returns why the last blueprint was refused.
  absl::Status MoveTo(Selection& selection) {
    RT_ASSIGN_OR_RETURN(selection.choice, std::move(choice_));
    if (verdict_watch_) selection.watches.push_back(*verdict_watch_);
    return absl::OkStatus();
  }

 private:
  bool AddTiming(const v1::Trial& trial) {
    if (trial.problem() != text_) {
      const absl::StatusOr<ProblemPtr> timed = ParseProblem(trial.problem());
      if (!timed.ok()) return false;
      *choice_->mutable_bound() = selector_.planner_.Bound(**timed);
    }
    choice_->set_timed_problem(trial.problem());
    choice_->set_seconds(trial.seconds());
    choice_->set_efficiency(choice_->bound().seconds() / trial.seconds());
    return true;
  }

  absl::StatusOr<v1::Choice> Describe(const v1::Blueprint& blueprint, v1::Origin origin) {
    v1::Choice choice;
    choice.set_kernel_id(BlueprintText(blueprint));
    if (known_.Bans(blueprint)) {
      return absl::FailedPreconditionError(
          absl::StrCat(choice.kernel_id(), " is banned for ", problem_.Key()));
    }
    RT_ASSIGN_OR_RETURN(*choice.mutable_plan(),
                        selector_.planner_.Prepare(problem_, blueprint, alignment_));
    verdict_watch_ = selector_.verdicts_.Watch(choice.plan().variant());
    RT_ASSIGN_OR_RETURN(const std::optional<v1::Failure> verdict,
                        selector_.verdicts_.Find(choice.plan().variant()));
    if (verdict && verdict->kind() != v1::FAILURE_KIND_NONE) {
      return absl::FailedPreconditionError(
          absl::StrCat(choice.kernel_id(), " failed verification: ", verdict->message()));
    }
    choice.set_verified(verdict.has_value());
    choice.set_device(selector_.device_id_);
    choice.set_problem(text_);
    choice.set_key(problem_.Key());
    choice.set_origin(origin);
    *choice.mutable_blueprint() = blueprint;
    *choice.mutable_bound() = *choice.mutable_problem_bound() = selector_.planner_.Bound(problem_);
    return choice;
  }

  const KernelSelector& selector_;
  const Problem& problem_;
  const std::string text_;
  const KeyRecords& known_;
  const std::set<std::string> excluded_;
  const Alignment alignment_;
  absl::StatusOr<v1::Choice> choice_ = absl::UnimplementedError("no routine can compute " + text_);
  std::optional<ChangeTracker::Watch> verdict_watch_;  // Of the last variant that was looked at.
};

absl::StatusOr<KernelSelector::Snapshot> KernelSelector::TakeSnapshot(const Problem& problem) {
  const std::string key = problem.Key();
  const ChangeTracker::Watch family = records_.WatchFamily(key);
  Snapshot snapshot{.watches = {records_.WatchKey(key), planner_.WatchRoofline()}};
  snapshot.device = planner_.MeasuredDevice();
  RT_ASSIGN_OR_RETURN(snapshot.known, records_.RecordsFor(key));
  if (snapshot.known->TunedOrShared("") != nullptr) return snapshot;
  snapshot.watches.push_back(family);
  if (const ProblemPtr anchor = problem.AnchorProblem()) {
    snapshot.watches.push_back(records_.WatchKey(anchor->Key()));
    RT_ASSIGN_OR_RETURN(snapshot.anchor, records_.RecordsFor(anchor->Key()));
  }
  return snapshot;
}

absl::StatusOr<KernelSelector::Snapshot> KernelSelector::FrozenSnapshot(const Problem& problem) {
  const std::string key = problem.Key();
  const absl::MutexLock lock(&mutex_);
  const Snapshot* const frozen = frozen_.Find(key);
  if (frozen != nullptr && frozen->watches.front().freshness() != Freshness::kRevoked)
    return *frozen;
  RT_ASSIGN_OR_RETURN(Snapshot snapshot, TakeSnapshot(problem));
  snapshot.watches = {snapshot.watches.front().OnlyForRevocation()};
  return frozen_.Put(key, std::move(snapshot));
}

void KernelSelector::OfferOwnRecords(const Problem& problem, const KeyRecords& known,
                                     Shortlist& shortlist, Selection& selection) const {
  for (const auto& [kernel_id, rule] : known.rules) {
    if (rule.kind() == v1::RULE_KIND_PIN) shortlist.OfferPinned(rule.blueprint());
  }
  if (shortlist.decided() || problem.empty() || !problem.tunable()) return;
  selection.miss = true;
  for (const std::string& exact_problem : {shortlist.text(), std::string()}) {
    const v1::Record* const record = known.Latest(exact_problem);
    if (record == nullptr || shortlist.decided()) continue;
    const bool stale = record == known.Stale(exact_problem);
    const bool shared = record == known.Shared(exact_problem);
    const v1::Origin current_origin = shared ? v1::ORIGIN_SHARED : v1::ORIGIN_TUNED;
    shortlist.OfferFinalists(*record, stale ? v1::ORIGIN_NEARBY : current_origin);
    // A winner may be unable to run this shape, and still be right for its key.
    if (!shortlist.Took(record->finalists(0).blueprint()) && !WinnerMayRun(record, known)) continue;
    selection.miss = stale && !record->exact();
    selection.wants_retiming = stale || (shared && !record->exact() && NeedsWitness(*record));
    selection.retimes_exact_shape = record->exact();
  }
}

void KernelSelector::OfferEstimates(const Problem& problem, const Snapshot& snapshot,
                                    Shortlist& shortlist) const {
  for (const v1::Record& record : snapshot.known->other_drivers) {
    shortlist.OfferFinalists(record, v1::ORIGIN_NEARBY);
  }
  if (snapshot.anchor != nullptr && snapshot.anchor->Latest("") != nullptr) {
    shortlist.OfferFinalists(
        *snapshot.anchor->Latest(""), v1::ORIGIN_NEARBY,
        [&](const v1::Blueprint& blueprint) { return !snapshot.anchor->Bans(blueprint); });
  }
  const Catalog& catalog = planner_.catalog();
  const Catalog::RankedGuesses guesses = catalog.Guesses(problem, snapshot.device);
  if (guesses.empty()) return;
  const auto suits_problem = [&](const v1::Blueprint& blueprint) {
    return std::ranges::any_of(guesses, [&](const auto& guess) {
      return guess.second.routine() == blueprint.routine() &&
             guess.first >= kNearbyRoutineShare * guesses.begin()->first;
    });
  };
  for (const v1::Record& record : snapshot.known->nearby) {
    if (!shortlist.decided() &&
        Resembles(catalog, snapshot.device, problem, guesses.begin()->second, record)) {
      shortlist.OfferFinalists(record, v1::ORIGIN_NEARBY, suits_problem);
    }
  }
  for (const auto& [efficiency, blueprint] : guesses) {
    shortlist.Offer(blueprint, v1::ORIGIN_DEFAULT);
  }
}

absl::StatusOr<Selection> KernelSelector::Select(const Problem& problem,
                                                 const SelectOptions& options) {
  RT_ASSIGN_OR_RETURN(const Snapshot snapshot,
                      options.frozen ? FrozenSnapshot(problem) : TakeSnapshot(problem));
  Selection selection{.alignment = options.alignment, .watches = snapshot.watches};
  Shortlist shortlist(*this, problem, *snapshot.known, options);
  if (options.forced) {
    shortlist.OfferPinned(*options.forced);
  } else {
    OfferOwnRecords(problem, *snapshot.known, shortlist, selection);
    if (!shortlist.decided()) OfferEstimates(problem, snapshot, shortlist);
  }
  RT_RETURN_IF_ERROR(shortlist.MoveTo(selection));
  selection.expected_seconds = planner_.ExpectedSeconds(problem, selection.choice);
  return selection;
}

bool KernelSelector::WinnerMayRun(const v1::Record* record, const KeyRecords& known) const {
  if (record == nullptr) return false;
  const absl::StatusOr<ProblemPtr> timed = ParseProblem(record->problem());
  if (!timed.ok()) return false;
  Shortlist shortlist(*this, **timed, known);
  shortlist.Offer(record->finalists(0).blueprint(), v1::ORIGIN_PINNED);
  return shortlist.decided();
}

bool KernelSelector::NeedsWitness(const v1::Record& shared) const {
  return shared.witnesses_size() < kEnoughWitnesses &&
         std::ranges::count(shared.witnesses(), records_.author()) == 0;
}

}  // namespace rooftune
