#include "server/tuner/evidence.h"

#include <algorithm>
#include <utility>

#include "kernels/catalog/problems.h"
#include "kernels/runtime/devices.h"
#include "proto/entries.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

const v1::Record* FindRecord(const std::map<std::string, v1::Record>& records,
                             const std::string& exact_problem) {
  const auto found = records.find(exact_problem);
  return found == records.end() ? nullptr : &found->second;
}

void AddHint(v1::Record record, const v1::DeviceIdentity& device, Evidence& evidence) {
  if (record.exact()) return;
  const bool same_model = record.device().model() == device.model();
  (same_model ? evidence.outdated : evidence.foreign).push_back(std::move(record));
}

bool TimedItsOwnKey(const v1::Record& record) {
  const absl::StatusOr<ProblemPtr> problem = ParseProblem(record.problem());
  return problem.ok() && (*problem)->Key() == record.key() && (*problem)->tunable() &&
         !(*problem)->empty() && (*problem)->Text() == record.problem();
}

void AddFleetRecords(std::vector<v1::Entry> entries, const Catalog& catalog,
                     const v1::DeviceIdentity& device, Evidence& evidence) {
  std::vector<v1::Entry> current;
  std::vector<v1::Entry> others;
  for (v1::Entry& entry : LiveEntries(std::move(entries))) {
    v1::Record record = entry.observation();
    if (!entry.has_observation() || !TimedItsOwnKey(record)) continue;
    if (!SameIdentity(record.device(), device) || !IsCurrent(catalog, record.finalists(0))) {
      others.push_back(std::move(entry));
      continue;
    }
    entry.mutable_observation()->clear_finalists();
    for (const v1::Trial& finalist : record.finalists()) {
      if (IsCurrent(catalog, finalist)) *entry.mutable_observation()->add_finalists() = finalist;
    }
    current.push_back(std::move(entry));
  }
  for (const v1::Record& record : Consensus(current)) {
    evidence.shared[ExactProblemOf(record)] = record;
  }
  for (v1::Record& record : Consensus(others)) {
    AddHint(std::move(record), device, evidence);
  }
}

}  // namespace

bool IsCurrent(const Catalog& catalog, const v1::Trial& trial) {
  const Routine* const routine = catalog.Find(trial.blueprint().routine());
  return routine != nullptr && routine->hash() == trial.routine_hash();
}

absl::StatusOr<Evidence> Evidence::Read(ResultStore& store, const Catalog& catalog,
                                        const v1::DeviceIdentity& device, const std::string& key) {
  RT_ASSIGN_OR_RETURN(std::vector<v1::Record> records, store.Records(key));
  RT_ASSIGN_OR_RETURN(std::vector<v1::Entry> entries, store.log().Entries(key));
  Evidence evidence;
  for (const v1::Entry& entry : entries) {
    if (!SameIdentity(DeviceOf(entry), device)) continue;
    evidence.entries.push_back(entry);
    evidence.epoch = std::max(evidence.epoch, entry.directive().epoch());
  }
  evidence.rules = MergedRules(evidence.entries, store.id());

  std::ranges::sort(records, std::greater(), &v1::Record::unix_millis);
  for (v1::Record& record : records) {
    if (record.finalists().empty()) continue;
    if (SameIdentity(record.device(), device) && IsCurrent(catalog, record.finalists(0))) {
      evidence.tuned.try_emplace(ExactProblemOf(record), std::move(record));
    } else {
      AddHint(std::move(record), device, evidence);
    }
  }
  AddFleetRecords(std::move(entries), catalog, device, evidence);
  return evidence;
}

const v1::Record* Evidence::Tuned(const std::string& exact_problem) const {
  return FindRecord(tuned, exact_problem);
}

const v1::Record* Evidence::Shared(const std::string& exact_problem) const {
  return FindRecord(shared, exact_problem);
}

const v1::Record* Evidence::TunedOrShared(const std::string& exact_problem) const {
  const v1::Record* const own = Tuned(exact_problem);
  return own != nullptr ? own : Shared(exact_problem);
}

bool Evidence::Bans(const v1::Blueprint& blueprint) const {
  if (rules.empty()) return false;
  const auto rule = rules.find(BlueprintText(blueprint));
  return rule != rules.end() && rule->second.kind() == v1::RULE_KIND_BAN;
}

}  // namespace rooftune
