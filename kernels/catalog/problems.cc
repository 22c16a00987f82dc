#include "kernels/catalog/problems.h"

#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/core/statement.h"
#include "kernels/elementwise/problem.h"
#include "kernels/matmul/problem.h"
#include "kernels/reduce/problem.h"
#include "kernels/topk/problem.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

absl::Status ExpectInputs(const char* operation, const std::vector<Layout>& inputs, size_t count) {
  if (inputs.size() == count) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("%s takes %d operand%s, not %d", operation,
                                                    count, count == 1 ? "" : "s", inputs.size()));
}

absl::StatusOr<v1::Problem> ParseOperation(Statement& statement) {
  if (statement.operation == "matmul") return MatmulProblem::Parse(statement);
  if (statement.operation == "topk") return TopKProblem::Parse(statement);
  if (ReduceProblem::Names(statement.operation)) return ReduceProblem::Parse(statement);
  if (ElementwiseProblem::Names(statement.operation)) return ElementwiseProblem::Parse(statement);
  return absl::InvalidArgumentError(
      absl::StrFormat("unknown operation \"%s\"", absl::CHexEscape(statement.operation)));
}

}  // namespace

absl::StatusOr<ProblemPtr> ProblemFromProto(const v1::Problem& proto) {
  std::vector<Layout> inputs;
  for (const v1::Layout& input : proto.inputs()) {
    RT_ASSIGN_OR_RETURN(inputs.emplace_back(), Layout::FromProto(input));
  }
  switch (proto.operation_case()) {
    case v1::Problem::kMatmul:
      RT_RETURN_IF_ERROR(ExpectInputs("matmul", inputs, 2));
      return MatmulProblem::Create(inputs[0], inputs[1], proto.matmul());
    case v1::Problem::kReduce:
      RT_RETURN_IF_ERROR(ExpectInputs("a reduction", inputs, 1));
      return ReduceProblem::Create(inputs[0], proto.reduce());
    case v1::Problem::kTopK:
      RT_RETURN_IF_ERROR(ExpectInputs("topk", inputs, 1));
      return TopKProblem::Create(inputs[0], proto.top_k());
    case v1::Problem::kElementwise:
      return ElementwiseProblem::Create(std::move(inputs), proto.elementwise());
    default:
      return absl::InvalidArgumentError("the problem names no operation");
  }
}

absl::StatusOr<ProblemPtr> ParseProblem(std::string_view text) {
  RT_ASSIGN_OR_RETURN(Statement statement, Statement::Parse(text));
  RT_ASSIGN_OR_RETURN(const v1::Problem proto, ParseOperation(statement));
  if (!statement.options.empty()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s has no option \"%s\"", statement.operation,
                        absl::CHexEscape(statement.options.begin()->first)));
  }
  return ProblemFromProto(proto);
}

std::vector<WorkloadLine> ParseWorkload(std::string_view text, size_t max_line_bytes) {
  constexpr char kByteOrderMark[] = "\xef\xbb\xbf";
  constexpr char kNoBreakSpace[] = "\xc2\xa0";
  const std::string clean = absl::StrReplaceAll(
      {text.data(), text.size()},
      {{kByteOrderMark, ""}, {kNoBreakSpace, " "}, {"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<WorkloadLine> lines;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(clean, '\n')) {
    number++;
    if (line.size() > max_line_bytes) {
      lines.push_back({number, absl::ResourceExhaustedError(
                                   absl::StrFormat("the line has %d bytes, and the limit is %d",
                                                   line.size(), max_line_bytes))});
      continue;
    }
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (!line.empty()) lines.push_back({number, ParseProblem({line.data(), line.size()})});
  }
  return lines;
}

}  // namespace rooftune
