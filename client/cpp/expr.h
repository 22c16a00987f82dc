// Operations on tensors. They only describe the work: Client::Run sends a whole expression in one
// call, and reports what is wrong with it. Shapes, dtypes and broadcasting follow NumPy.
#ifndef ROOFTUNE_CLIENT_CPP_EXPR_H_
#define ROOFTUNE_CLIENT_CPP_EXPR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "client/cpp/tensor.h"

namespace rooftune::client {

// A tensor, a number or the result of an operation. Immutable, cheap to copy and thread-safe. An
// operation that one Run reaches several times is computed once.
class Expr {
 public:
  struct Node;
  struct Input {
    Tensor tensor;
    bool donated = false;
  };
  struct Output {
    std::shared_ptr<const Node> node;
    int index = 0;
  };
  using Value = std::variant<Input, Output, v1::Scalar>;

  explicit Expr(Value value) : value_(std::move(value)) {}

  // Implicit, so that tensors and numbers are operands.
  // NOLINTNEXTLINE(google-explicit-constructor)
  Expr(Tensor tensor) : value_(Input{std::move(tensor)}) {}

  // A number takes the dtype of the tensor beside it. Only element-wise operations accept one.
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  Expr(T number) : value_(v1::Scalar()) {  // NOLINT(google-explicit-constructor)
    auto& scalar = std::get<v1::Scalar>(value_);
    if constexpr (std::is_same_v<T, bool>) {
      scalar.set_truth(number);
    } else if constexpr (std::is_floating_point_v<T>) {
      scalar.set_real(number);
    } else if constexpr (std::is_signed_v<T>) {
      scalar.set_integer(number);
    } else {
      scalar.set_natural(number);
    }
  }

  const Value& value() const { return value_; }

 private:
  Value value_;
};

struct Expr::Node {
  v1::Step step;  // Without its tensors' numbers.
  std::vector<Expr> inputs;
  int outputs = 1;
};

struct ValuesAndIndices {
  Expr values;
  Expr indices;  // Of i64.
};

// Gives a tensor up: Run frees it after its last use, and MaskWhere may then write over it. Other
// copies of `tensor` become invalid.
Expr Donate(Tensor tensor);

// A tensor of zeros, made without an upload. An empty `device` means the client's.
Expr Empty(v1::DType dtype, const Shape& shape, const std::string& device = "");

// The read-only tensor that is shared under this name.
Expr Open(const std::string& name);

// Views, which share their input's memory. A size of -1 is kept by Expand and inferred by Reshape,
// which copies if it must.
Expr SwapDims(const Expr& x, int first, int second);
Expr Permute(const Expr& x, const std::vector<int>& axes);
Expr Expand(const Expr& x, const Shape& shape);
Expr Reshape(const Expr& x, const Shape& shape);

// Python's start:stop:step.
struct Range {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};

// x[2, ::2] is Index(x, {2, Range{.step = 2}}).
Expr Index(const Expr& x, const std::vector<std::variant<int64_t, Range>>& subscripts);

// Row-major copies. Contiguous makes none of a tensor that is row-major already.
Expr Contiguous(const Expr& x);
Expr Cast(const Expr& x, v1::DType dtype);
Expr CopyTo(const Expr& x, const std::string& device);

// In these options, `kernel` forces a blueprint, and a dtype that is unspecified is NumPy's.
struct MatmulOptions {
  v1::DType output_dtype = v1::DTYPE_UNSPECIFIED;
  v1::Precision precision = v1::PRECISION_STRICT;
  std::string kernel;
};
Expr Matmul(const Expr& lhs, const Expr& rhs, const MatmulOptions& options = {});

struct ReduceOptions {
  std::vector<int> axes;  // Empty means all.
  bool keep_dims = false;
  v1::DType accumulation_dtype = v1::DTYPE_UNSPECIFIED;
  v1::DType output_dtype = v1::DTYPE_UNSPECIFIED;
  std::string kernel;
};
Expr Reduce(v1::Fold fold, const Expr& x, const ReduceOptions& options = {});

// Max or min, and where each is, in one pass.
ValuesAndIndices ReduceWithIndices(v1::Fold fold, const Expr& x, const ReduceOptions& options = {});

struct TopKOptions {
  int axis = -1;
  bool largest = true;
  std::string kernel;
};
// Sorted. NaN ranks highest, and ties go to the lowest index.
ValuesAndIndices TopK(const Expr& x, int64_t k, const TopKOptions& options = {});

// Any element-wise function: Apply(v1::FUNCTION_LESS, {x, 0}).
Expr Apply(v1::Function function, const std::vector<Expr>& operands);

// `value` where `mask` is true, else `x`.
inline Expr MaskWhere(const Expr& x, const Expr& mask, const Expr& value) {
  return Apply(v1::FUNCTION_MASK_WHERE, {x, mask, value});
}
inline Expr operator+(const Expr& a, const Expr& b) { return Apply(v1::FUNCTION_ADD, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return Apply(v1::FUNCTION_SUBTRACT, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return Apply(v1::FUNCTION_MULTIPLY, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return Apply(v1::FUNCTION_DIVIDE, {a, b}); }

}  // namespace rooftune::client

#endif  // ROOFTUNE_CLIENT_CPP_EXPR_H_
