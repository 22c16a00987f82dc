#include "client/cli/operation.h"

#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "client/display/names.h"

namespace rooftune::cli {
namespace {

using Exprs = std::vector<client::Expr>;

// What an operation takes.
struct Usage {
  size_t operands = 0;  // 0 leaves the count to the daemon.
  size_t max_outputs = 1;
  std::set<std::string> flags;
};

absl::Status Check(const RunArgs& args, const Usage& usage) {
  const auto error = [&](const std::string& rule) {
    return absl::InvalidArgumentError(args.operation + " " + rule);
  };
  if (usage.operands != 0 && args.operands.size() != usage.operands) {
    return error(absl::StrFormat("takes %d operand%s, not %d", usage.operands,
                                 usage.operands == 1 ? "" : "s", args.operands.size()));
  }
  if (args.outputs.size() > usage.max_outputs) {
    return error(absl::StrFormat("cannot write %d outputs", args.outputs.size()));
  }
  const std::pair<std::string, bool> given[] = {
      {"--axis", !args.axes.empty()},
      {"-k", args.k.has_value()},
      {"--keepdims", args.keep_dims},
      {"--smallest", args.smallest},
      {"--out-dtype", !args.output_dtype.empty()},
      {"--precision", !args.precision.empty()},
      {"--kernel", !args.kernel.empty()},
  };
  for (const auto& [flag, is_given] : given) {
    if (is_given && !usage.flags.contains(flag)) return error("takes no " + flag);
  }
  return absl::OkStatus();
}

absl::StatusOr<Operation> ParseMatmul(const RunArgs& args, v1::DType output_dtype) {
  RT_RETURN_IF_ERROR(Check(args, {2, 1, {"--out-dtype", "--precision", "--kernel"}}));
  RT_ASSIGN_OR_RETURN(const v1::Precision precision, display::Parse<v1::Precision>(args.precision));
  const client::MatmulOptions options{output_dtype, precision, args.kernel};
  return [=](const Exprs& x) { return Exprs{Matmul(x[0], x[1], options)}; };
}

absl::StatusOr<Operation> ParseTopK(const RunArgs& args) {
  RT_RETURN_IF_ERROR(Check(args, {1, 2, {"--axis", "-k", "--smallest", "--kernel"}}));
  if (!args.k || args.axes.size() > 1) {
    return absl::InvalidArgumentError("topk takes -k, and at most one axis");
  }
  const client::TopKOptions options{args.axes.empty() ? -1 : args.axes[0], !args.smallest,
                                    args.kernel};
  return [=, k = *args.k, outputs = args.outputs.size()](const Exprs& x) {
    const auto [values, indices] = TopK(x[0], k, options);
    return outputs == 1 ? Exprs{values} : Exprs{values, indices};
  };
}

absl::StatusOr<Operation> ParseReduce(const RunArgs& args, v1::Fold fold, v1::DType output_dtype) {
  RT_RETURN_IF_ERROR(Check(args, {1, 2, {"--axis", "--keepdims", "--out-dtype", "--kernel"}}));
  const client::ReduceOptions options{.axes = args.axes,
                                      .keep_dims = args.keep_dims,
                                      .output_dtype = output_dtype,
                                      .kernel = args.kernel};
  return [=, outputs = args.outputs.size()](const Exprs& x) {
    if (outputs == 1) return Exprs{Reduce(fold, x[0], options)};
    const auto [values, indices] = ReduceWithIndices(fold, x[0], options);
    return Exprs{values, indices};
  };
}

absl::StatusOr<Operation> ParseElementwise(const RunArgs& args, v1::Function function,
                                           v1::DType output_dtype) {
  if (function == v1::FUNCTION_COPY) {
    RT_RETURN_IF_ERROR(Check(args, {1, 1, {"--out-dtype"}}));
    return [=](const Exprs& x) { return Exprs{Cast(x[0], output_dtype)}; };
  }
  RT_RETURN_IF_ERROR(Check(args, {}));
  return [=](const Exprs& x) { return Exprs{Apply(function, x)}; };
}

}  // namespace

absl::StatusOr<Operation> ParseOperation(const RunArgs& args) {
  RT_ASSIGN_OR_RETURN(const v1::DType output_dtype, display::Parse<v1::DType>(args.output_dtype));
  if (args.operation == "matmul") return ParseMatmul(args, output_dtype);
  if (args.operation == "topk") return ParseTopK(args);
  if (const auto fold = display::Parse<v1::Fold>(args.operation); fold.ok()) {
    return ParseReduce(args, *fold, output_dtype);
  }
  if (const auto function = display::Parse<v1::Function>(args.operation); function.ok()) {
    return ParseElementwise(args, *function, output_dtype);
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "unknown operation \"%s\": use one of matmul, topk, %s, %s", args.operation,
      display::EnumNames(*v1::Fold_descriptor()), display::EnumNames(*v1::Function_descriptor())));
}

}  // namespace rooftune::cli
