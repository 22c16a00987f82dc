// The reference never multiplies the matrices, so it is tested against a loop that does.
#include <gtest/gtest.h>

#include <functional>

#include "kernels/matmul/problem.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

// What the loop adds for the term p of the output element `at`.
using Term = std::function<HostValue(HostValue a, HostValue b, int64_t at, int64_t p)>;

HostValue RightTerm(HostValue a, HostValue b, int64_t /*at*/, int64_t /*p*/) { return a * b; }

// The reference's verdict on a plain loop's product. Both operands have one batch axis.
absl::Status JudgeLoop(std::string_view text, Pattern pattern, const Term& term) {
  const ProblemPtr problem = ProblemOf(text);
  const TestCase test = problem->MakeTestCase(pattern, /*seed=*/1);
  const auto element = [&](int input, int64_t batch, int64_t row, int64_t column) {
    const Layout& layout = problem->inputs()[input];
    const int64_t matrix = batch % layout.shape[0];
    const int64_t position = (matrix * layout.shape[1] + row) * layout.shape[2] + column;
    return LoadValue(layout.dtype, test.inputs[input].data(), AddressOf(layout, position));
  };
  const Layout& output = problem->outputs()[0];
  const int64_t m = output.shape[1];
  const int64_t n = output.shape[2];
  std::vector<HostBuffer> outputs = {HostBuffer(output.buffer_bytes())};
  for (int64_t at = 0; at < output.elements(); at++) {
    const int64_t batch = at / n / m;
    HostValue sum = 0;
    for (int64_t p = 0; p < problem->inputs()[0].shape[2]; p++) {
      sum += term(element(0, batch, at / n % m, p), element(1, batch, p, at % n), at, p);
    }
    StoreValue(output.dtype, outputs[0].data(), at, sum);
  }
  return test.check(outputs);
}

TEST(MatmulReference, AcceptsTheProduct) {
  for (const char* text :
       {"matmul f32 2x9x31 2x31x7", "matmul f64 1x31x9.T 3x7x31.T", "matmul f16 2x5x40 1x40x6",
        "matmul bf16 2x5x8@100,-17,2+70 2x8x6@0,0,1 out=f32", "matmul f32 1x3x0 1x0x4"}) {
    EXPECT_TRUE(Succeeded(JudgeLoop(text, Pattern::kExact, RightTerm))) << text;
    EXPECT_TRUE(Succeeded(JudgeLoop(text, Pattern::kPrecision, RightTerm))) << text;
  }
  EXPECT_TRUE(Succeeded(JudgeLoop("matmul i64 2x9x31 2x31x7", Pattern::kExact, RightTerm)));
}

TEST(MatmulReference, FindsOneDroppedTermOfALongSum) {
  const Term dropping = [](HostValue a, HostValue b, int64_t at, int64_t p) {
    return at == 5 && p == 19'999 ? 0 : a * b;
  };
  const absl::Status status =
      JudgeLoop("matmul f32 1x2x20000 1x20000x3", Pattern::kExact, dropping);
  EXPECT_TRUE(status.message().find("row 1, column 2 of matrix 0") == 0) << status;
}

TEST(MatmulReference, AllowsShortMantissasOnlyInTf32Mode) {
  const Term rounding = [](HostValue a, HostValue b, int64_t /*at*/, int64_t /*p*/) {
    return RoundTo(kF16, a) * RoundTo(kF16, b);
  };
  const std::string text = "matmul f32 1x9x64 1x64x7";
  EXPECT_FALSE(JudgeLoop(text, Pattern::kPrecision, rounding).ok());
  EXPECT_FALSE(JudgeLoop(text + " precision=split", Pattern::kPrecision, rounding).ok());
  EXPECT_TRUE(Succeeded(JudgeLoop(text + " precision=tf32", Pattern::kPrecision, rounding)));
}

TEST(MatmulReference, RefusesAnOutputThatWasNeverWritten) {
  const ProblemPtr problem = ProblemOf("matmul f32 3x4 4x5");
  const std::vector<HostBuffer> outputs = {
      HostBuffer(problem->outputs()[0].buffer_bytes(), kPoison)};
  EXPECT_FALSE(problem->MakeTestCase(Pattern::kPrecision, /*seed=*/1).check(outputs).ok());
}

}  // namespace
}  // namespace rooftune
