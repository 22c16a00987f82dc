#include "client/cli/choice.h"

#include <vector>

#include "absl/strings/str_format.h"
#include "client/cli/format.h"
#include "client/display/names.h"
#include "client/display/units.h"

namespace rooftune::cli {
namespace {

constexpr double kImplausibleEfficiency = 1.05;
constexpr size_t kMaxCauseBytes = 120;

}  // namespace

v1::Query MakeQuery(const Globals& globals, const std::string& problem) {
  v1::Query query;
  query.set_device(globals.device);
  query.set_text(problem);
  return query;
}

std::string DescribeSpeed(double seconds, const v1::Bound& bound) {
  if (seconds == 0 || bound.roof() == v1::ROOF_UNKNOWN) return display::Duration(seconds);
  const std::string rate = bound.roof() == v1::ROOF_ARITHMETIC
                               ? display::Rate(bound.operations() / seconds, "op")
                               : display::Rate(bound.bytes() / seconds, "B");
  const double efficiency = bound.seconds() / seconds;
  return absl::StrFormat("%s, %s, %s of the %s roof%s", display::Duration(seconds), rate,
                         display::Percent(efficiency), display::Name(bound.roof()),
                         efficiency > kImplausibleEfficiency ? " (a probe or timing is off)" : "");
}

std::string DescribeIdentity(const v1::DeviceIdentity& identity) {
  return absl::StrFormat("%s, %d units, %s", identity.model(), identity.compute_units(),
                         identity.driver());
}

std::string DescribeTrial(const v1::Trial& trial) {
  if (!trial.has_failure()) {
    return absl::StrFormat("%s +-%s", display::Duration(trial.seconds()),
                           display::Percent(trial.spread()));
  }
  const std::string& cause = trial.failure().message();
  return absl::StrFormat("%s: %s", display::Name(trial.failure().kind()),
                         cause.substr(0, std::min(cause.find('\n'), kMaxCauseBytes)));
}

absl::Status PrintChoice(const Globals& globals, const v1::Choice& choice) {
  if (globals.json) return PrintJson(choice);
  std::vector<Row> rows = {
      {"problem", choice.problem()},
      {"device", choice.device()},
      {"key", choice.key()},
      {"kernel", choice.kernel_id()},
      {"origin",
       display::Name(choice.origin()) + (choice.verified() ? ", verified" : ", not verified yet")},
  };
  if (!choice.timed_problem().empty()) {
    rows.push_back({"speed", DescribeSpeed(choice.seconds(), choice.bound())});
    if (choice.timed_problem() != choice.problem()) {
      rows.push_back({"timed on", choice.timed_problem()});
    }
  }
  if (const v1::Bound& bound = choice.problem_bound(); bound.roof() != v1::ROOF_UNKNOWN) {
    rows.push_back(
        {"bound", absl::StrFormat("%s, by the %s roof", display::Duration(bound.seconds()),
                                  display::Name(bound.roof()))});
  }
  PrintTable(rows);
  return absl::OkStatus();
}

}  // namespace rooftune::cli
