// The operation that the flags of `rooftune run` describe.
#ifndef ROOFTUNE_CLIENT_CLI_OPERATION_H_
#define ROOFTUNE_CLIENT_CLI_OPERATION_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/commands.h"
#include "client/cpp/expr.h"

namespace rooftune::cli {

// Makes one expression for each output file, of one for each operand.
using Operation = std::function<std::vector<client::Expr>(const std::vector<client::Expr>&)>;

// A flag that the operation would ignore is an error.
absl::StatusOr<Operation> ParseOperation(const RunArgs& args);

}  // namespace rooftune::cli

#endif  // ROOFTUNE_CLIENT_CLI_OPERATION_H_
