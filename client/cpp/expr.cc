#include "client/cpp/expr.h"

namespace rooftune::client {
namespace {

Expr OneOutput(v1::Step step, std::vector<Expr> inputs) {
  return Expr(
      Expr::Output{std::make_shared<Expr::Node>(Expr::Node{std::move(step), std::move(inputs)})});
}

ValuesAndIndices TwoOutputs(v1::Step step, const Expr& input) {
  const auto node = std::make_shared<Expr::Node>(Expr::Node{std::move(step), {input}, 2});
  return {Expr(Expr::Output{node, 0}), Expr(Expr::Output{node, 1})};
}

v1::Step ReduceStep(v1::Fold fold, const ReduceOptions& options) {
  v1::Step step;
  step.set_kernel_id(options.kernel);
  v1::Reduce& reduce = *step.mutable_reduce();
  reduce.set_fold(fold);
  for (const int axis : options.axes) {
    reduce.mutable_over()->add_axes(axis);
  }
  reduce.set_keep_dims(options.keep_dims);
  reduce.set_accumulation_dtype(options.accumulation_dtype);
  reduce.set_output_dtype(options.output_dtype);
  return step;
}

}  // namespace

Expr Donate(Tensor tensor) { return Expr(Expr::Input{std::move(tensor), true}); }

Expr Empty(v1::DType dtype, const Shape& shape, const std::string& device) {
  v1::Step step;
  step.mutable_empty()->set_dtype(dtype);
  step.mutable_empty()->mutable_shape()->Add(shape.begin(), shape.end());
  step.mutable_empty()->set_device(device);
  return OneOutput(std::move(step), {});
}

Expr Open(const std::string& name) {
  v1::Step step;
  step.set_open(name);
  return OneOutput(std::move(step), {});
}

Expr SwapDims(const Expr& x, int first, int second) {
  v1::Step step;
  step.mutable_swap_dims()->add_axes(first);
  step.mutable_swap_dims()->add_axes(second);
  return OneOutput(std::move(step), {x});
}

Expr Permute(const Expr& x, const std::vector<int>& axes) {
  v1::Step step;
  step.mutable_permute()->mutable_axes()->Add(axes.begin(), axes.end());
  return OneOutput(std::move(step), {x});
}

Expr Expand(const Expr& x, const Shape& shape) {
  v1::Step step;
  step.mutable_expand()->mutable_sizes()->Add(shape.begin(), shape.end());
  return OneOutput(std::move(step), {x});
}

Expr Reshape(const Expr& x, const Shape& shape) {
  v1::Step step;
  step.mutable_reshape()->mutable_sizes()->Add(shape.begin(), shape.end());
  return OneOutput(std::move(step), {x});
}

Expr Index(const Expr& x, const std::vector<std::variant<int64_t, Range>>& subscripts) {
  v1::Step step;
  v1::Index& index = *step.mutable_index();
  for (const auto& subscript : subscripts) {
    if (const auto* range = std::get_if<Range>(&subscript)) {
      v1::Slice& slice = *index.add_subscripts()->mutable_slice();
      if (range->start) slice.set_start(*range->start);
      if (range->stop) slice.set_stop(*range->stop);
      slice.set_step(range->step);
    } else {
      index.add_subscripts()->set_at(std::get<int64_t>(subscript));
    }
  }
  return OneOutput(std::move(step), {x});
}

Expr Contiguous(const Expr& x) {
  v1::Step step;
  step.set_contiguous(true);
  return OneOutput(std::move(step), {x});
}

Expr Cast(const Expr& x, v1::DType dtype) {
  v1::Step step;
  step.mutable_elementwise()->set_function(v1::FUNCTION_COPY);
  step.mutable_elementwise()->set_output_dtype(dtype);
  return OneOutput(std::move(step), {x});
}

Expr CopyTo(const Expr& x, const std::string& device) {
  v1::Step step;
  step.mutable_copy_to()->set_device(device);
  return OneOutput(std::move(step), {x});
}

Expr Matmul(const Expr& lhs, const Expr& rhs, const MatmulOptions& options) {
  v1::Step step;
  step.set_kernel_id(options.kernel);
  step.mutable_matmul()->set_output_dtype(options.output_dtype);
  step.mutable_matmul()->set_precision(options.precision);
  return OneOutput(std::move(step), {lhs, rhs});
}

Expr Reduce(v1::Fold fold, const Expr& x, const ReduceOptions& options) {
  return OneOutput(ReduceStep(fold, options), {x});
}

ValuesAndIndices ReduceWithIndices(v1::Fold fold, const Expr& x, const ReduceOptions& options) {
  v1::Step step = ReduceStep(fold, options);
  step.mutable_reduce()->set_with_indices(true);
  return TwoOutputs(std::move(step), x);
}

ValuesAndIndices TopK(const Expr& x, int64_t k, const TopKOptions& options) {
  v1::Step step;
  step.set_kernel_id(options.kernel);
  step.mutable_top_k()->set_k(k);
  step.mutable_top_k()->set_axis(options.axis);
  step.mutable_top_k()->set_smallest(!options.largest);
  return TwoOutputs(std::move(step), x);
}

Expr Apply(v1::Function function, const std::vector<Expr>& operands) {
  v1::Step step;
  step.mutable_elementwise()->set_function(function);
  std::vector<Expr> inputs;
  for (uint32_t position = 0; position < operands.size(); position++) {
    if (const auto* scalar = std::get_if<v1::Scalar>(&operands[position].value())) {
      (*step.mutable_elementwise()->mutable_scalars())[position] = *scalar;
    } else {
      inputs.push_back(operands[position]);
    }
  }
  return OneOutput(std::move(step), std::move(inputs));
}

}  // namespace rooftune::client
