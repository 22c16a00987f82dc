#include "kernels/elementwise/functions.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace rooftune {
namespace {

bool IsTranscendental(v1::Function function) {
  return function == v1::FUNCTION_EXP || function == v1::FUNCTION_TANH ||
         function == v1::FUNCTION_RSQRT;
}

bool IsInteger(const v1::Scalar& scalar) { return scalar.has_integer() || scalar.has_natural(); }

// A scalar decides the dtype only if it is of a higher kind: bool, then integer, then float.
DType Promoted(DType dtype, const v1::Scalar& scalar) {
  if (scalar.has_real() && !IsFloat(dtype)) return kF64;
  if (IsInteger(scalar) && dtype == kBool) return kI64;
  return dtype;
}

bool IsOutOfRange(const v1::Scalar& scalar, DType dtype) {
  const HostValue value = ScalarValue(scalar);
  return IsInteger(scalar) && !IsFloat(dtype) && RoundTo(dtype, value) != value;
}

// The narrowest float that NumPy trusts with every value of `dtype`.
DType FloatFor(DType dtype) {
  if (IsFloat(dtype)) return dtype;
  if (SizeOf(dtype) == 1) return kF16;
  return SizeOf(dtype) == 2 ? kF32 : kF64;
}

}  // namespace

std::string FunctionName(v1::Function function) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Function_Name(function), "FUNCTION_"));
}

std::optional<v1::Function> FunctionNamed(std::string_view name) {
  for (int number = v1::FUNCTION_COPY; number <= v1::Function_MAX; ++number) {
    const auto function = static_cast<v1::Function>(number);
    if (FunctionName(function) == name) return function;
  }
  return std::nullopt;
}

std::vector<std::string> OperandNames(v1::Function function) {
  if (function == v1::FUNCTION_MASK_WHERE) return {"input", "mask", "value"};
  if (function == v1::FUNCTION_COPY || IsTranscendental(function)) return {"input"};
  return {"lhs", "rhs"};
}

bool IsComparison(v1::Function function) {
  return function >= v1::FUNCTION_EQUAL && function <= v1::FUNCTION_GREATER_EQUAL;
}

HostValue ScalarValue(const v1::Scalar& scalar) {
  if (scalar.has_real()) return scalar.real();
  if (scalar.has_integer()) return scalar.integer();
  if (scalar.has_natural()) return scalar.natural();
  return scalar.truth() ? 1 : 0;
}

std::string ScalarText(const v1::Scalar& scalar) {
  if (scalar.has_integer()) return absl::StrCat(scalar.integer());
  if (scalar.has_natural()) return absl::StrCat(scalar.natural());
  if (scalar.has_truth()) return scalar.truth() ? "true" : "false";
  std::array<char, 32> digits{};
  const std::string text(digits.data(),
                         std::to_chars(digits.begin(), digits.end(), scalar.real()).ptr);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

absl::StatusOr<v1::Scalar> ParseScalar(const std::string& text) {
  v1::Scalar scalar;
  if (text == "true" || text == "false") {
    scalar.set_truth(text == "true");
  } else if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) {
    scalar.set_integer(integer);
  } else if (uint64_t natural = 0; absl::SimpleAtoi(text, &natural)) {
    scalar.set_natural(natural);
  } else if (double real = 0; absl::SimpleAtod(text, &real)) {
    scalar.set_real(real);
  } else {
    return absl::InvalidArgumentError(absl::StrFormat(
        "bad scalar \"%s\": write a number, true or false", absl::CHexEscape(text)));
  }
  return scalar;
}

absl::StatusOr<DType> WorkingDType(v1::Function function, DType tensors,
                                   std::span<const v1::Scalar> scalars) {
  DType dtype = tensors;
  for (const v1::Scalar& scalar : scalars) {
    dtype = Promoted(dtype, scalar);
  }
  if (IsTranscendental(function)) return FloatFor(dtype);
  if (function == v1::FUNCTION_DIVIDE) return IsFloat(dtype) ? dtype : kF64;
  if (function == v1::FUNCTION_SUBTRACT && dtype == kBool) {
    return absl::InvalidArgumentError("subtract does not take bool operands: use not_equal");
  }
  for (const v1::Scalar& scalar : scalars) {
    if (!IsOutOfRange(scalar, dtype)) continue;
    // An integer beyond the dtype's range compares like an infinity, which takes a float.
    if (IsComparison(function)) return kF32;
    return absl::InvalidArgumentError(absl::StrFormat("the scalar %s is out of range for %s",
                                                      ScalarText(scalar), DTypeName(dtype)));
  }
  return dtype;
}

HostValue WorkingValue(v1::Function function, DType tensors, DType working,
                       const v1::Scalar& scalar) {
  const HostValue value = ScalarValue(scalar);
  if (IsComparison(function) && IsOutOfRange(scalar, Promoted(tensors, scalar))) {
    return std::copysign(std::numeric_limits<HostValue>::infinity(), value);
  }
  return RoundTo(working, value);
}

}  // namespace rooftune
