// rooftune pin, ban and forget

#include "absl/strings/str_format.h"
#include "client/cli/choice.h"
#include "client/cli/commands.h"
#include "client/cli/format.h"
#include "client/cpp/connection.h"
#include "client/display/names.h"

namespace rooftune::cli {

absl::Status SetRule(const Globals& globals, const std::string& kind, const RuleArgs& args) {
  v1::SetRuleRequest request;
  *request.mutable_query() = MakeQuery(globals, args.problem);
  RT_ASSIGN_OR_RETURN(const v1::RuleKind parsed, display::Parse<v1::RuleKind>(kind));
  request.set_kind(parsed);
  request.set_kernel_id(args.kernel);
  request.set_lift(args.lift);
  RT_ASSIGN_OR_RETURN(const auto response, client::Connection(globals.server).Call(request));
  return PrintChoice(globals, response.choice());
}

absl::Status Forget(const Globals& globals, const std::string& problem) {
  v1::ForgetRequest request;
  *request.mutable_query() = MakeQuery(globals, problem);
  RT_ASSIGN_OR_RETURN(const auto response, client::Connection(globals.server).Call(request));
  if (globals.json) return PrintJson(response);
  absl::PrintF("Records deleted: %d\n", response.records());
  return absl::OkStatus();
}

}  // namespace rooftune::cli
