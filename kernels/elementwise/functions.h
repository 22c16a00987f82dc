// The element-wise functions: their names, operands, and NumPy 2's rules for their dtypes.
#ifndef ROOFTUNE_KERNELS_ELEMENTWISE_FUNCTIONS_H_
#define ROOFTUNE_KERNELS_ELEMENTWISE_FUNCTIONS_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/tensor/dtype.h"
#include "rooftune/v1/problem.pb.h"

namespace rooftune {

// "not_equal" for FUNCTION_NOT_EQUAL.
std::string FunctionName(v1::Function function);
std::optional<v1::Function> FunctionNamed(std::string_view name);

// What the text form calls each operand, by position.
std::vector<std::string> OperandNames(v1::Function function);

// The position of mask_where's mask.
inline constexpr int kMaskPosition = 1;

bool IsComparison(v1::Function function);

// A scalar must have a value.
HostValue ScalarValue(const v1::Scalar& scalar);

// As Python writes it, in lower case: "2", "2.0" or "true".
std::string ScalarText(const v1::Scalar& scalar);
absl::StatusOr<v1::Scalar> ParseScalar(const std::string& text);

// The dtype that `function` converts its operands to, other than a mask. `tensors` is the dtype
// of those that are tensors, or bool if none is.
absl::StatusOr<DType> WorkingDType(v1::Function function, DType tensors,
                                   std::span<const v1::Scalar> scalars);

// What a scalar stands for in an operation on tensors of dtype `tensors`, once WorkingDType has
// accepted it and returned `working`.
HostValue WorkingValue(v1::Function function, DType tensors, DType working,
                       const v1::Scalar& scalar);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_ELEMENTWISE_FUNCTIONS_H_
