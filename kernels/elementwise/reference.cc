#include "kernels/elementwise/reference.h"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "absl/strings/str_format.h"
#include "kernels/core/random.h"
#include "kernels/elementwise/functions.h"
#include "kernels/tensor/walk.h"

namespace rooftune {
namespace {

constexpr int kChoiceBits = 5;
constexpr size_t kChoices = size_t{1} << kChoiceBits;
constexpr size_t kMaxOperands = 3;

// The values that an operand takes.
struct Choices {
  size_t At(int64_t address) const { return RandomBits(salt, address) >> (64 - kChoiceBits); }

  uint64_t salt = 0;
  std::vector<HostValue> values;
};

std::vector<HostValue> EdgeValues(DType dtype) {
  constexpr HostValue kInfinity = std::numeric_limits<HostValue>::infinity();
  // The last two lie just past a tie of f16 or bf16, where rounding twice goes wrong.
  if (IsFloat(dtype)) {
    return {std::nanl(""),         kInfinity,           -kInfinity, 0.0L, -0.0L, 0x1p-20L,
            1 + 0x1.00000004p-11L, 1 + 0x1.00000004p-8L};
  }
  const HostValue half_range = std::ldexp(1.0L, 8 * SizeOf(dtype) - 1);
  return {0, 1, -1, half_range, half_range - 1, 0x1p30L + 0x1p22L + 1};
}

std::vector<HostValue> DrawValues(DType dtype, DType output_dtype, Pattern pattern,
                                  std::mt19937_64& random) {
  std::vector<HostValue> values;
  if (pattern == Pattern::kPrecision) values = EdgeValues(dtype);
  // Casting NaN or an infinity to an integer has no agreed result.
  if (!IsFloat(output_dtype) && output_dtype != kBool) {
    std::erase_if(values, [](HostValue value) { return !std::isfinite(value); });
  }
  while (values.size() < kChoices) {
    if (dtype == kBool) {
      values.push_back(random() % 2);
    } else if (pattern == Pattern::kExact) {
      values.push_back(static_cast<HostValue>(random() % 25) - 12);
    } else {
      const auto bits = static_cast<HostValue>(static_cast<int64_t>(random()));
      values.push_back(IsFloat(dtype) ? std::ldexp(bits, -60) : bits);
    }
  }
  for (HostValue& value : values) {
    value = RoundTo(dtype, value);
  }
  return values;
}

// An integer modulo 2^64.
uint64_t Residue(HostValue value) {
  return value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
}

template <typename Number>
Number Arithmetic(v1::Function function, Number a, Number b) {
  if (function == v1::FUNCTION_ADD) return a + b;
  return function == v1::FUNCTION_SUBTRACT ? a - b : a * b;
}

// Floats are computed in double, which rounds correctly to every narrower dtype too.
HostValue Evaluate(v1::Function function, DType working,
                   const std::array<HostValue, kMaxOperands>& operands) {
  const auto [a, b, c] = operands;
  switch (function) {
    case v1::FUNCTION_ADD:
    case v1::FUNCTION_SUBTRACT:
    case v1::FUNCTION_MULTIPLY:
      if (IsFloat(working)) {
        return Arithmetic(function, static_cast<double>(a), static_cast<double>(b));
      }
      return Arithmetic(function, Residue(a), Residue(b));
    case v1::FUNCTION_DIVIDE:
      return static_cast<double>(a) / static_cast<double>(b);
    case v1::FUNCTION_MAXIMUM:
      return std::isunordered(a, b) ? std::nanl("") : std::fmax(a, b);
    case v1::FUNCTION_MINIMUM:
      return std::isunordered(a, b) ? std::nanl("") : std::fmin(a, b);
    case v1::FUNCTION_EQUAL:
      return static_cast<HostValue>(a == b);
    case v1::FUNCTION_NOT_EQUAL:
      return static_cast<HostValue>(a != b);
    case v1::FUNCTION_LESS:
      return static_cast<HostValue>(a < b);
    case v1::FUNCTION_LESS_EQUAL:
      return static_cast<HostValue>(a <= b);
    case v1::FUNCTION_GREATER:
      return static_cast<HostValue>(a > b);
    case v1::FUNCTION_GREATER_EQUAL:
      return static_cast<HostValue>(a >= b);
    case v1::FUNCTION_EXP:
      return std::exp(a);
    case v1::FUNCTION_TANH:
      return std::tanh(a);
    case v1::FUNCTION_RSQRT:
      return 1 / std::sqrt(a);
    case v1::FUNCTION_MASK_WHERE:
      return b != 0 ? c : a;
    default:
      return a;
  }
}

// The error that OpenCL allows a function, in units in the last place.
int AllowedUlps(v1::Function function, DType dtype) {
  const bool rounded_loosely = function == v1::FUNCTION_EXP || function == v1::FUNCTION_TANH ||
                               function == v1::FUNCTION_RSQRT;
  if (!rounded_loosely) return 0;
  return IsHalf(dtype) ? 1 : 5;
}

class ElementwiseJudge {
 public:
  ElementwiseJudge(const ElementwiseProblem& problem, std::vector<Choices> choices)
      : choices_(std::move(choices)),
        layouts_{problem.outputs()[0]},
        ulps_(AllowedUlps(problem.function(), problem.output_dtype())) {
    for (const ElementwiseOperand& operand : problem.operands()) {
      layouts_.push_back(operand.layout);
    }
    const int64_t combinations = int64_t{1} << (kChoiceBits * choices_.size());
    expected_.resize(combinations * SizeOf(dtype()));
    for (int64_t combination = 0; combination < combinations; ++combination) {
      std::array<HostValue, kMaxOperands> operands{};
      for (size_t i = 0; i < choices_.size(); ++i) {
        const size_t choice = (combination >> (kChoiceBits * i)) % kChoices;
        operands[i] = RoundTo(problem.working_dtype(), choices_[i].values[choice]);
      }
      StoreValue(dtype(), expected_.data(), combination,
                 Evaluate(problem.function(), problem.working_dtype(), operands));
    }
  }

  absl::Status operator()(std::span<const HostBuffer> outputs) const {
    FirstError error;
    ForEachStretch(layouts_, [&](const Stretch& stretch) {
      const int64_t i = WithBitsOf(
          dtype(), [&](auto bits) { return CountCorrect<decltype(bits)>(outputs[0], stretch); });
      if (i == stretch.length) return;
      const int64_t address = stretch.At(0, i);
      error.Report(address, absl::InternalError(absl::StrFormat(
                                "element %d: expected %.20g, got %.20g", address,
                                LoadValue(dtype(), expected_.data(), CombinationAt(stretch, i)),
                                LoadValue(dtype(), outputs[0].data(), address))));
    });
    return error.status();
  }

 private:
  DType dtype() const { return layouts_[0].dtype; }

  int64_t CombinationAt(const Stretch& stretch, int64_t i) const {
    size_t combination = 0;
    for (size_t operand = 0; operand < choices_.size(); ++operand) {
      const int64_t address = stretch.At(operand + 1, i);
      combination |= choices_[operand].At(address) << (kChoiceBits * operand);
    }
    return static_cast<int64_t>(combination);
  }

  // How many elements are correct before the first wrong one.
  template <typename Bits>
  int64_t CountCorrect(const HostBuffer& output, const Stretch& stretch) const {
    for (int64_t i = 0; i < stretch.length; ++i) {
      const int64_t address = stretch.At(0, i);
      const int64_t combination = CombinationAt(stretch, i);
      Bits got = 0;
      Bits wanted = 0;
      std::memcpy(&got, &output[address * sizeof(Bits)], sizeof(Bits));
      std::memcpy(&wanted, &expected_[combination * sizeof(Bits)], sizeof(Bits));
      if (got == wanted) continue;

      const HostValue actual = LoadValue(dtype(), output.data(), address);
      const HostValue expected = LoadValue(dtype(), expected_.data(), combination);
      const bool close = std::max(got, wanted) - std::min(got, wanted) <= static_cast<Bits>(ulps_);
      const bool correct = std::isunordered(actual, expected)
                               ? std::isnan(actual) && std::isnan(expected)
                               : close || actual == expected;
      if (!correct) return i;
    }
    return stretch.length;
  }

  std::vector<Choices> choices_;
  std::vector<Layout> layouts_;  // The output's, then each operand's.
  int ulps_;
  HostBuffer expected_;  // For each combination of choices.
};

HostBuffer FillInput(const Layout& layout, const Choices& choices) {
  HostBuffer buffer(layout.buffer_bytes(), kPoison);
  WithBitsOf(layout.dtype, [&](auto bits) {
    std::array<decltype(bits), kChoices> stored{};
    for (size_t choice = 0; choice < kChoices; ++choice) {
      StoreValue(layout.dtype, std::as_writable_bytes(std::span(stored)).data(),
                 static_cast<int64_t>(choice), choices.values[choice]);
    }
    ForEachStretch({layout}, [&](const Stretch& stretch) {
      for (int64_t i = 0; i < stretch.length; ++i) {
        const int64_t address = stretch.At(0, i);
        std::memcpy(&buffer[address * sizeof(bits)], &stored[choices.At(address)], sizeof(bits));
      }
    });
  });
  return buffer;
}

}  // namespace

TestCase MakeElementwiseTestCase(const ElementwiseProblem& problem, Pattern pattern,
                                 uint64_t seed) {
  std::mt19937_64 random(seed);
  TestCase test;
  std::vector<Choices> all_choices;
  for (const ElementwiseOperand& operand : problem.operands()) {
    Choices choices{.salt = random(), .values = std::vector(kChoices, operand.scalar)};
    if (operand.input) {
      const Layout& layout = problem.inputs()[*operand.input];
      choices.values = DrawValues(layout.dtype, problem.output_dtype(), pattern, random);
      test.inputs.push_back(FillInput(layout, choices));
    }
    all_choices.push_back(std::move(choices));
  }
  test.check = ElementwiseJudge(problem, std::move(all_choices));
  return test;
}

}  // namespace rooftune
