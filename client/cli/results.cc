// rooftune results

#include <map>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/cli/choice.h"
#include "client/cli/commands.h"
#include "client/cli/format.h"
#include "client/cpp/connection.h"
#include "client/display/names.h"
#include "client/display/units.h"

namespace rooftune::cli {
namespace {

Row ResultRow(const v1::Result& result) {
  const v1::Record& record = result.record();
  const double seconds = record.finalists().empty() ? 0 : record.finalists(0).seconds();
  const bool bounded = seconds > 0 && record.bound().roof() != v1::ROOF_UNKNOWN;
  return {record.problem() + (record.exact() ? " (exact)" : ""),
          display::Duration(seconds),
          bounded ? display::Percent(record.bound().seconds() / seconds) : "-",
          display::Name(record.bound().roof()),
          result.current() ? display::Name(record.level()) : "outdated",
          result.kernel_id()};
}

// A table for each shape that was timed.
void PrintTrials(const v1::ExplainResponse& response) {
  std::map<std::string, std::vector<Row>> tables;
  for (const v1::TrialEntry& entry : response.trials()) {
    tables[entry.trial().problem()].push_back(
        {"  " + entry.kernel_id(), DescribeTrial(entry.trial())});
  }
  for (const auto& [problem, rows] : tables) {
    absl::PrintF("\ntrials on %s\n", problem);
    PrintTable(rows);
  }
}

}  // namespace

absl::Status Results(const Globals& globals) {
  v1::ListResultsRequest request;
  request.set_device(globals.device);
  RT_ASSIGN_OR_RETURN(const auto response, client::Connection(globals.server).Call(request));
  if (globals.json) return PrintJson(response);
  if (response.results().empty()) absl::PrintF("Nothing is tuned yet: see rooftune tune --help.\n");
  std::map<std::string, std::vector<Row>> tables;
  for (const v1::Result& result : response.results()) {
    std::vector<Row>& rows = tables[DescribeIdentity(result.record().device())];
    if (rows.empty()) rows.push_back({"PROBLEM", "TIME", "ROOFLINE", "ROOF", "LEVEL", "KERNEL"});
    rows.push_back(ResultRow(result));
  }
  for (const auto& [identity, rows] : tables) {
    absl::PrintF("%s\n", identity);
    PrintTable(rows);
  }
  return absl::OkStatus();
}

absl::Status Explain(const Globals& globals, const std::string& problem) {
  v1::ExplainRequest request;
  *request.mutable_query() = MakeQuery(globals, problem);
  RT_ASSIGN_OR_RETURN(const auto response, client::Connection(globals.server).Call(request));
  if (globals.json) return PrintJson(response);
  if (response.choice().kernel_id().empty()) {
    absl::PrintF("No kernel can serve %s.\n", response.choice().problem());
  } else {
    RT_RETURN_IF_ERROR(PrintChoice(globals, response.choice()));
  }
  if (response.has_record()) {
    const v1::Record& record = response.record();
    absl::PrintF("\nfound by a search at level %s in %s; trials: %d\n",
                 display::Name(record.level()), display::Duration(record.tuning_seconds()),
                 record.trials());
  }
  for (const v1::RuleEntry& rule : response.rules()) {
    absl::PrintF("rule: %s %s\n", display::Name(rule.kind()), rule.kernel_id());
  }
  PrintTrials(response);
  return absl::OkStatus();
}

}  // namespace rooftune::cli
