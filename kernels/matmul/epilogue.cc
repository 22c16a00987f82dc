#include "kernels/matmul/epilogue.h"

#include <cstdint>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/expression/source.h"
#include "kernels/tensor/walk.h"

namespace rooftune {
namespace {

std::string EpilogueSource(const MatmulEpilogue& epilogue) {
  std::vector<std::string> inputs;
  for (size_t i = 0; i < epilogue.row_starts.size(); i++) {
    const int64_t stride = epilogue.column_strides[i];
    const char* const kind = stride == 0 ? "FIXED" : (stride == 1 ? "DENSE" : "STRIDED");
    inputs.push_back(
        absl::StrFormat("X(input%d, %s, %s)", i, DTypeName(epilogue.row_starts[i].dtype), kind));
  }
  std::vector<std::string> outputs;
  outputs.reserve(epilogue.nodes.outputs.size());
  for (const Layout& output : epilogue.nodes.outputs) {
    outputs.push_back(absl::StrFormat("X(output%d, %s)", outputs.size(), DTypeName(output.dtype)));
  }
  return MacroSource("EPILOGUE_INPUTS(X)", inputs) + MacroSource("EPILOGUE_OUTPUTS(X)", outputs) +
         FunctionSource(epilogue.nodes.expression, "expression");
}

// A struct of two indices and an array, which lists the axes from the innermost.
Arg EpilogueStruct(int64_t first, int64_t second, const Dims& axes) {
  std::vector<int64_t> members = {first, second};
  members.insert(members.end(), axes.rbegin(), axes.rend());
  return Arg::Indices(members);
}

}  // namespace

MatmulEpilogue::MatmulEpilogue(Epilogue epilogue, bool has_columns) : nodes(std::move(epilogue)) {
  const Layout& output = nodes.outputs[0];
  const auto rows_of = [&](const Layout& layout) {
    return has_columns ? WithoutAxis(layout, layout.rank() - 1) : layout;
  };
  columns = has_columns ? output.shape.back() : 1;
  row_starts = {rows_of(output)};
  for (const Layout& input : nodes.input_layouts) {
    row_starts.push_back(rows_of(input));
    column_strides.push_back(columns > 1 ? input.strides.back() : 0);
  }
  SortAxes(row_starts);  // The output is row-major, so this only merges them.
  row_numbers = row_starts.front();
  row_starts.erase(row_starts.begin());
}

bool MatmulEpilogue::HasAlignedRuns(int run) const {
  for (size_t i = 0; i < column_strides.size(); i++) {
    const Layout& input = nodes.input_layouts[i];
    if (column_strides[i] == 1 && input.AlignedWidth(input.rank() - 1, run) < run) return false;
  }
  return columns % run == 0;
}

int AddMatmulProgram(const MatmulProblem& problem, std::string_view source, Defines defines,
                     int run, PlanBuilder& plan, std::string ptx_target) {
  const MatmulEpilogue* const epilogue = problem.epilogue();
  if (epilogue == nullptr || run == kWritesPartials) {
    return plan.AddProgram(source, std::move(defines), std::move(ptx_target));
  }
  const bool has_vectors = run > 1 && run != kSpanLength && plan.uses_alignment();
  defines.Set("EPILOGUE", 1)
      .Set("EPILOGUE_RUN", run)
      .Set("EPILOGUE_ALIGNED", has_vectors && epilogue->HasAlignedRuns(run) ? 1 : 0)
      .Set("EPILOGUE_ROW_RANK", epilogue->row_numbers.rank());
  return plan.AddGeneratedProgram(source, EpilogueSource(*epilogue), std::move(defines),
                                  std::move(ptx_target));
}

void LaunchWithEpilogue(const MatmulProblem& problem, Kernel kernel, PlanBuilder& plan) {
  if (const MatmulEpilogue* const epilogue = problem.epilogue()) {
    const Layout& rows = epilogue->row_numbers;
    kernel.args.push_back(EpilogueStruct(rows.elements(), epilogue->columns, rows.shape));
    for (size_t i = 0; i < epilogue->row_starts.size(); i++) {
      const Layout& starts = epilogue->row_starts[i];
      kernel.args.push_back(Arg::Input(epilogue->nodes.inputs[i]));
      kernel.args.push_back(
          EpilogueStruct(starts.offset, epilogue->column_strides[i], starts.strides));
    }
    for (int i = 0; i < std::ssize(problem.outputs()); i++) {
      kernel.args.push_back(Arg::Output(i));
    }
    for (Arg& scalar : ScalarArgs(epilogue->nodes.expression)) {
      kernel.args.push_back(std::move(scalar));
    }
  }
  plan.Launch(std::move(kernel));
}

bool MatmulRoutine::Handles(const Problem& problem) const {
  const auto* const matmul = dynamic_cast<const MatmulProblem*>(&problem);
  return matmul != nullptr && matmul->weights().has_value() == takes_quantized_weights();
}

absl::Status MatmulRoutine::PlanFor(const MatmulProblem& problem, const Settings& settings,
                                    PlanBuilder& plan) const {
  const MatmulEpilogue* const epilogue = problem.epilogue();
  if (epilogue != nullptr && epilogue->nodes.expression.Uses(kF64) && !plan.device().has_f64()) {
    return Unavailable("the epilogue computes in f64, which the device lacks");
  }
  return PlanProduct(problem, settings, plan);
}

}  // namespace rooftune
