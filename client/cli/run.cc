// rooftune run

#include <algorithm>
#include <numeric>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "client/cli/format.h"
#include "client/cli/npy.h"
#include "client/cli/operation.h"
#include "client/cpp/client.h"
#include "client/display/names.h"
#include "client/display/units.h"

namespace rooftune::cli {
namespace {

using client::Client;
using client::Expr;
using client::Tensor;

// A column-major array is sent as it lies in the file, and viewed with its axes reversed.
absl::StatusOr<Expr> Upload(const Client& client, std::string file, v1::DType convert_to) {
  RT_ASSIGN_OR_RETURN(NpyArray array, ParseNpy(std::move(file)));
  std::vector<int> axes(array.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (array.column_major) {
    std::ranges::reverse(array.shape);
    std::ranges::reverse(axes);
  }
  const client::UploadOptions options{array.dtype == v1::DTYPE_BOOL ? array.dtype : convert_to};
  RT_ASSIGN_OR_RETURN(const Tensor tensor, client.UploadBytes(std::as_bytes(std::span(array.data)),
                                                              array.dtype, array.shape, options));
  return Permute(tensor, axes);
}

absl::StatusOr<Expr> LoadOperand(const Client& client, const std::string& operand,
                                 v1::DType convert_to) {
  if (int64_t integer = 0; absl::SimpleAtoi(operand, &integer)) return Expr(integer);
  if (uint64_t natural = 0; absl::SimpleAtoi(operand, &natural)) return Expr(natural);
  if (double real = 0; absl::SimpleAtod(operand, &real)) return Expr(real);
  RT_ASSIGN_OR_RETURN(std::string file, ReadFile(operand));
  absl::StatusOr<Expr> expr = Upload(client, std::move(file), convert_to);
  RT_RETURN_IF_ERROR(Annotate(expr.status(), operand));
  return expr;
}

absl::Status Save(const Client& client, Tensor tensor, const std::string& path) {
  if (tensor.dtype() == v1::DTYPE_BF16) {
    RT_ASSIGN_OR_RETURN(tensor, client.Run(Cast(tensor, v1::DTYPE_F32)));
  }
  std::string data(tensor.size_bytes(), '\0');
  RT_RETURN_IF_ERROR(tensor.ReadInto(std::as_writable_bytes(std::span(data))));
  return WriteFile(path, {NpyHeader(tensor.dtype(), tensor.shape()), data});
}

// The operation is the batch's last step.
void PrintReport(const Globals& globals, const RunArgs& args, const client::RunResult& result) {
  const v1::StepResult& step = *result.report.results().rbegin();
  const v1::Timing& timing = result.report.timing();
  if (globals.json) {
    absl::PrintF("{\"result\":%s,\"timing\":%s}\n", ToJson(step), ToJson(timing));
    return;
  }
  std::vector<Row> rows;
  for (size_t index = 0; index < args.outputs.size(); index++) {
    const Tensor& tensor = result.tensors[index];
    rows.push_back(
        {"wrote", absl::StrFormat("%s: %s (%s)", args.outputs[index], display::Name(tensor.dtype()),
                                  absl::StrJoin(tensor.shape(), ", "))});
  }
  rows.push_back({"device", result.tensors[0].device()});
  if (step.has_choice()) {
    rows.push_back({"kernel", step.choice().kernel_id()});
    rows.push_back({"origin", display::Name(step.choice().origin())});
  }
  rows.push_back({"time", display::Duration(timing.kernel_seconds())});
  PrintTable(rows);
}

}  // namespace

absl::Status Run(const Globals& globals, const RunArgs& args) {
  RT_ASSIGN_OR_RETURN(const Operation operation, ParseOperation(args));
  RT_ASSIGN_OR_RETURN(const v1::DType convert_to, display::Parse<v1::DType>(args.dtype));
  RT_ASSIGN_OR_RETURN(const v1::Policy policy, display::Parse<v1::Policy>(args.policy));
  RT_ASSIGN_OR_RETURN(const Client client, Client::Connect({globals.server.address, globals.device,
                                                            policy, globals.server.credentials}));
  std::vector<Expr> operands;
  for (const std::string& operand : args.operands) {
    RT_ASSIGN_OR_RETURN(Expr expr, LoadOperand(client, operand, convert_to));
    operands.push_back(std::move(expr));
  }
  RT_ASSIGN_OR_RETURN(
      const client::RunResult result,
      client.RunAll(operation(operands), {.report_kernels = true, .report_timing = true}));
  for (size_t index = 0; index < args.outputs.size(); index++) {
    RT_RETURN_IF_ERROR(Save(client, result.tensors[index], args.outputs[index]));
  }
  PrintReport(globals, args, result);
  return absl::OkStatus();
}

}  // namespace rooftune::cli
