#include "server/tuner/ledger.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "kernels/core/failure.h"
#include "kernels/probe/roofline.h"
#include "kernels/runtime/devices.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr size_t kMaxCachedKeys = 16384;
constexpr size_t kNearbyKeys = 3;
constexpr int kFarthestNearby = 8;  // In doublings. Beyond it, a routine's own guess does better.

std::string ExactProblem(const v1::Record& record) {
  return record.exact() ? record.problem() : "";
}

}  // namespace

const v1::Record* Evidence::Tuned(const std::string& exact_problem) const {
  const auto found = tuned.find(exact_problem);
  return found == tuned.end() ? nullptr : &found->second;
}

bool Evidence::Bans(const v1::Blueprint& blueprint) const {
  if (rules.empty()) return false;
  const auto rule = rules.find(BlueprintText(blueprint));
  return rule != rules.end() && rule->second.kind() == v1::RULE_KIND_BAN;
}

bool IsCurrent(const Catalog& catalog, const v1::Trial& trial) {
  const Routine* const routine = catalog.Find(trial.blueprint().routine());
  return routine != nullptr && routine->hash() == trial.routine_hash();
}

void WarnIfNotStored(const absl::Status& status) {
  if (!status.ok()) spdlog::warn("cannot store a result: {}", std::string(status.message()));
}

absl::StatusOr<std::unique_ptr<Ledger>> Ledger::Open(ResultStore& store, const Catalog& catalog,
                                                     const v1::DeviceIdentity& device) {
  std::unique_ptr<Ledger> ledger(new Ledger(store, catalog, device));
  RT_ASSIGN_OR_RETURN(const std::optional<v1::Roofline> stored, store.Roofline(device));
  const absl::MutexLock lock(&ledger->mutex_);
  ledger->roofline_ = std::make_shared<v1::Roofline>(stored.value_or(v1::Roofline()));
  return ledger;
}

absl::StatusOr<Evidence> Ledger::ReadRecords(const std::string& key) const {
  RT_ASSIGN_OR_RETURN(std::vector<v1::Record> records, store_.Records(key));
  std::ranges::sort(records, std::greater(), &v1::Record::unix_millis);
  Evidence evidence;
  for (v1::Record& record : records) {
    if (record.finalists().empty()) continue;
    if (SameIdentity(record.device(), device_) && IsCurrent(catalog_, record.finalists(0))) {
      evidence.tuned.try_emplace(ExactProblem(record), std::move(record));
    } else if (!record.exact()) {
      const bool same_model = record.device().model() == device_.model();
      (same_model ? evidence.outdated : evidence.foreign).push_back(std::move(record));
    }
  }
  return evidence;
}

absl::StatusOr<std::vector<v1::Record>> Ledger::ReadNearby(const std::string& key) {
  const std::string family(KeyFamily(key));
  if (!families_.contains(family)) {
    RT_ASSIGN_OR_RETURN(const std::vector<std::string> keys, store_.RecordedKeys(device_, family));
    Family& members = families_[family];
    for (const std::string& member : keys) {
      members.emplace_back(PositionOf(member), member);
    }
  }
  const KeyPosition here = PositionOf(key);
  std::multimap<int, const std::string*> nearest;
  int farthest = kFarthestNearby;
  for (const auto& [position, member] : families_[family]) {
    const int distance = KeyDistance(here, position);
    if (distance > farthest || member == key) continue;
    nearest.emplace(distance, &member);
    if (nearest.size() > kNearbyKeys) nearest.erase(std::prev(nearest.end()));
    if (nearest.size() == kNearbyKeys) farthest = nearest.rbegin()->first - 1;
  }
  std::vector<v1::Record> records;
  for (const auto& [distance, member] : nearest) {
    RT_ASSIGN_OR_RETURN(const Evidence other, ReadRecords(*member));
    if (const v1::Record* const record = other.Tuned("")) records.push_back(*record);
  }
  return records;
}

absl::StatusOr<EvidencePtr> Ledger::CachedEvidence(const std::string& key) {
  if (const auto found = evidence_.find(key); found != evidence_.end()) return found->second;
  RT_ASSIGN_OR_RETURN(Evidence evidence, ReadRecords(key));
  if (evidence.Tuned("") == nullptr) {
    RT_ASSIGN_OR_RETURN(evidence.nearby, ReadNearby(key));
  }
  RT_ASSIGN_OR_RETURN(const std::vector<v1::Rule> rules, store_.Rules(device_, key));
  for (const v1::Rule& rule : rules) {
    evidence.rules[BlueprintText(rule.blueprint())] = rule;
  }
  if (evidence_.size() >= kMaxCachedKeys) evidence_.erase(evidence_.begin());
  return evidence_[key] = std::make_shared<Evidence>(std::move(evidence));
}

absl::StatusOr<EvidencePtr> Ledger::EvidenceFor(const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  return CachedEvidence(key);
}

absl::StatusOr<EvidencePtr> Ledger::FrozenEvidenceFor(const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  if (const auto found = frozen_.find(key); found != frozen_.end()) return found->second;
  RT_ASSIGN_OR_RETURN(const EvidencePtr evidence, CachedEvidence(key));
  return frozen_[key] = evidence;
}

void Ledger::Thaw(const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  frozen_.erase(key);
  generation_++;
}

void Ledger::DropFamily(const std::string& key) {
  const std::string family(KeyFamily(key));
  families_.erase(family);
  absl::erase_if(evidence_, [&](const auto& entry) { return entry.first.starts_with(family); });
  generation_++;
}

absl::Status Ledger::AddRecord(v1::Record record) {
  const absl::MutexLock write_lock(&write_mutex_);
  RT_ASSIGN_OR_RETURN(const EvidencePtr before, EvidenceFor(record.key()));
  *record.mutable_device() = device_;
  record.set_unix_millis(absl::ToUnixMillis(absl::Now()));
  RT_RETURN_IF_ERROR(store_.PutRecord(record, before->Tuned(ExactProblem(record))));
  const absl::MutexLock lock(&mutex_);
  DropFamily(record.key());
  return absl::OkStatus();
}

absl::Status Ledger::EditRules(const std::string& key, const std::function<void(Rules&)>& edit) {
  const absl::MutexLock write_lock(&write_mutex_);
  RT_ASSIGN_OR_RETURN(const EvidencePtr before, EvidenceFor(key));
  Rules rules = before->rules;
  edit(rules);
  RT_RETURN_IF_ERROR(store_.SetRules(device_, key, rules));
  const absl::MutexLock lock(&mutex_);
  evidence_.erase(key);
  frozen_.erase(key);
  generation_++;
  return absl::OkStatus();
}

absl::Status Ledger::Forget(const std::string& key, const std::vector<std::string>& variants) {
  const absl::MutexLock write_lock(&write_mutex_);
  RT_RETURN_IF_ERROR(store_.Forget(device_, key, variants));
  const absl::MutexLock lock(&mutex_);
  for (const std::string& variant : variants) {
    verdicts_.erase(variant);
  }
  frozen_.erase(key);
  DropFamily(key);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<v1::Failure>> Ledger::Verdict(const std::string& variant) {
  const absl::MutexLock lock(&mutex_);
  if (const auto found = verdicts_.find(variant); found != verdicts_.end()) return found->second;
  RT_ASSIGN_OR_RETURN(const std::optional<v1::Verdict> stored, store_.Verdict(device_, variant));
  if (!stored) return std::nullopt;
  return verdicts_[variant] = stored->failure();
}

void Ledger::SetVerdict(const std::string& variant, const absl::Status& verdict) {
  const absl::MutexLock write_lock(&write_mutex_);
  // A pass never undoes a failure, which a larger check may have found meanwhile.
  if (const auto known = Verdict(variant); verdict.ok() && known.ok() && *known) return;
  {
    const absl::MutexLock lock(&mutex_);
    verdicts_[variant] = ToFailure(verdict);
    generation_++;
  }
  v1::Verdict stored;
  stored.set_variant(variant);
  if (!verdict.ok()) *stored.mutable_failure() = ToFailure(verdict);
  WarnIfNotStored(store_.PutVerdict(device_, stored));
}

std::shared_ptr<const v1::Roofline> Ledger::roofline() const {
  const absl::MutexLock lock(&mutex_);
  return roofline_;
}

void Ledger::ImproveRoofline(const v1::Roofline& measured) {
  const absl::MutexLock write_lock(&write_mutex_);
  auto improved = std::make_shared<v1::Roofline>(*roofline());
  MergeRoofline(measured, *improved);
  WarnIfNotStored(store_.PutRoofline(device_, *improved));
  const absl::MutexLock lock(&mutex_);
  roofline_ = std::move(improved);
  generation_++;
}

}  // namespace rooftune
