#include "server/fleet/hub_rules.h"

#include <memory>
#include <set>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/status_macros.h"
#include "server/tuner/rules.h"

namespace rooftune {
namespace {

absl::StatusOr<std::vector<std::unique_ptr<Ledger>>> LedgersFor(const Exchange& exchange,
                                                                const Catalog& catalog,
                                                                const v1::Query& query) {
  std::vector<v1::DeviceIdentity> devices = {query.identity()};
  if (!query.has_identity()) {
    RT_ASSIGN_OR_RETURN(devices, exchange.store().log().Devices());
  }
  std::vector<std::unique_ptr<Ledger>> ledgers;
  std::set<std::string> models;
  for (const v1::DeviceIdentity& device : devices) {
    if (!exchange.Selects(query.device(), device)) continue;
    RT_ASSIGN_OR_RETURN(ledgers.emplace_back(), Ledger::Open(exchange.store(), catalog, device));
    models.insert(device.model());
  }
  if (models.size() == 1) return ledgers;
  if (models.empty()) {
    return absl::NotFoundError(absl::StrCat("the hub has no results of a device that matches \"",
                                            absl::CHexEscape(query.device()), "\""));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("name one of these models with --device: ", absl::StrJoin(models, "; ")));
}

// The fleet's winner, whatever release its nodes run.
absl::StatusOr<std::vector<v1::Record>> FleetRecords(Ledger& ledger, const std::string& key) {
  RT_ASSIGN_OR_RETURN(const EvidencePtr evidence, ledger.EvidenceFor(key));
  return Consensus(LiveEntries(evidence->entries));
}

absl::StatusOr<v1::Blueprint> NamedBlueprint(const Catalog& catalog, Ledger& ledger,
                                             const Problem& problem, const std::string& kernel_id) {
  if (kernel_id.empty()) {
    RT_ASSIGN_OR_RETURN(const auto records, FleetRecords(ledger, problem.Key()));
    if (!records.empty()) return records[0].finalists(0).blueprint();
    return absl::NotFoundError(absl::StrCat("no node with ", IdentityText(ledger.device()),
                                            " has tuned ", problem.Text(), ": name a kernel"));
  }
  RT_ASSIGN_OR_RETURN(const v1::Blueprint blueprint, ParseBlueprint(kernel_id));
  const Routine* const routine = catalog.Find(blueprint.routine());
  if (routine == nullptr || !routine->Handles(problem)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "no routine \"", absl::CHexEscape(blueprint.routine()), "\" computes ", problem.Text()));
  }
  RT_RETURN_IF_ERROR(routine->CheckSettings(SettingsOf(blueprint)));
  return blueprint;
}

// What a node would most likely choose.
absl::StatusOr<v1::Choice> FleetChoice(Ledger& ledger, const Problem& problem) {
  RT_ASSIGN_OR_RETURN(const EvidencePtr evidence, ledger.EvidenceFor(problem.Key()));
  v1::Choice choice;
  choice.set_device(ledger.device().model());
  choice.set_problem(problem.Text());
  choice.set_key(problem.Key());
  choice.set_origin(v1::ORIGIN_DEFAULT);
  const auto offer = [&](const v1::Blueprint& blueprint, v1::Origin origin) {
    if (choice.has_blueprint() || evidence->Bans(blueprint)) return;
    *choice.mutable_blueprint() = blueprint;
    choice.set_kernel_id(BlueprintText(blueprint));
    choice.set_origin(origin);
  };
  for (const auto& [kernel_id, rule] : evidence->rules) {
    offer(rule.blueprint(), v1::ORIGIN_PINNED);
  }
  for (const v1::Record& record : Consensus(LiveEntries(evidence->entries))) {
    for (const v1::Trial& finalist : record.finalists()) {
      offer(finalist.blueprint(), v1::ORIGIN_SHARED);
    }
  }
  return choice;
}

}  // namespace

absl::StatusOr<v1::Choice> SetFleetRule(const Exchange& exchange, const Catalog& catalog,
                                        const Problem& problem, const v1::SetRuleRequest& request) {
  RT_RETURN_IF_ERROR(CheckRuleRequest(problem, request));
  RT_ASSIGN_OR_RETURN(const auto ledgers, LedgersFor(exchange, catalog, request.query()));
  std::vector<v1::Rule> rules(request.lift() ? 0 : ledgers.size());
  for (size_t i = 0; i < rules.size(); i++) {
    rules[i].set_kind(request.kind());
    RT_ASSIGN_OR_RETURN(*rules[i].mutable_blueprint(),
                        NamedBlueprint(catalog, *ledgers[i], problem, request.kernel_id()));
  }
  for (size_t i = 0; i < ledgers.size(); i++) {
    RT_RETURN_IF_ERROR(request.lift() ? LiftRules(*ledgers[i], problem.Key(), request)
                                      : AddRule(*ledgers[i], problem.Key(), rules[i]));
  }
  return FleetChoice(*ledgers.back(), problem);
}

absl::StatusOr<int> ForgetInFleet(const Exchange& exchange, const Catalog& catalog,
                                  const Problem& problem, const v1::Query& query) {
  RT_ASSIGN_OR_RETURN(const auto ledgers, LedgersFor(exchange, catalog, query));
  int deleted = 0;
  for (const std::unique_ptr<Ledger>& ledger : ledgers) {
    RT_ASSIGN_OR_RETURN(const auto records, FleetRecords(*ledger, problem.Key()));
    RT_RETURN_IF_ERROR(ledger->Forget(problem.Key(), {}));
    deleted += static_cast<int>(records.size());
  }
  return deleted;
}

}  // namespace rooftune
