// What docs/precision.md says of each mode. Skipped for a routine that the device cannot run.
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <iostream>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/core/random.h"
#include "server/testbed/fixture.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kSmallest = std::numeric_limits<float>::denorm_min();

using Values = std::vector<HostValue>;

class TensorCorePrecision : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (routine_.Infer(*ProblemOf("matmul f16 512x512 512x512"), TestDevice()).empty()) {
      GTEST_SKIP() << TestDevice().identity().model() << " cannot run " << GetParam();
    }
  }

  v1::Blueprint Unsplit(const Problem& problem) const {
    Settings settings = routine_.Infer(problem, TestDevice()).at(0).settings;
    settings["split_k"] = 0;
    return MakeBlueprint(routine_.name(), settings);
  }

  // Of `rows` vectors in `a` with as many in `b`, each summed in one run along k. Strict f32 is
  // left to the plain loop.
  Values Multiply(const std::string& mode, int64_t rows, const Values& a, const Values& b) const {
    const bool is_dtype = ParseDType(mode).ok();
    const ProblemPtr problem = ProblemOf(
        absl::StrFormat("matmul %1$s %2$dx%3$d %2$dx%3$d.T %4$s", is_dtype ? mode : "f32", rows,
                        std::ssize(a) / rows, is_dtype ? "out=f32" : "precision=" + mode));
    Values transposed(b.size());
    for (size_t at = 0; at < b.size(); at++) {
      transposed[at] = b[at % rows * (b.size() / rows) + at / rows];
    }
    const v1::Blueprint blueprint =
        mode == "strict" ? BlueprintOf("matmul_naive(group_size=64)") : Unsplit(*problem);
    return Compute(problem, blueprint, {a, transposed})[0];
  }

  HostValue Dot(const std::string& mode, const Values& a, const Values& b) const {
    return Multiply(mode, 1, a, b)[0];
  }

  // |C - exact| / |exact| in the Frobenius norm, on values that are uniform in [least, 1).
  double Error(const std::string& mode, int64_t k, double least) const {
    constexpr int64_t kRows = 16;
    const DType dtype = ParseDType(mode).value_or(kF32);
    Values a;
    Values b;
    for (int64_t at = 0; at < 2 * kRows * k; at++) {
      const double share = (RandomReal(RandomBits(k, at)) + 1) / 2;
      (at % 2 == 0 ? a : b).push_back(RoundTo(dtype, least + share * (1 - least)));
    }
    const Values c = Multiply(mode, kRows, a, b);
    HostValue error = 0;
    HostValue size = 0;
    for (int64_t at = 0; at < kRows * kRows; at++) {
      HostValue exact = 0;
      for (int64_t p = 0; p < k; p++) {
        exact += a[at / kRows * k + p] * b[at % kRows * k + p];
      }
      error += (c[at] - exact) * (c[at] - exact);
      size += exact * exact;
    }
    return static_cast<double>(std::sqrt(error / size));
  }

  const Routine& routine_ = *Catalog::Standard().Find(GetParam());
};

TEST_P(TensorCorePrecision, ErrorOfEachMode) {
  for (const double least : {-1.0, 0.0}) {
    for (const int64_t k : {16, 256, 4096, 16384}) {
      std::map<std::string, double> errors;
      std::cout << absl::StrFormat("[%g, 1) k=%-5d", least, k);
      for (const char* mode : {"strict", "split", "tf32", "f16", "bf16"}) {
        errors[mode] = Error(mode, k, least);
        std::cout << absl::StrFormat("  %s %.1e", mode, errors[mode]);
      }
      std::cout << "\n";
      EXPECT_LE(errors["split"], 2 * errors["strict"]);
      // The units may cut up to one unit in the last place off the sum, for every 8 terms.
      const double truncation = static_cast<double>(k) / 8 * 0x1p-23;
      EXPECT_LE(errors["tf32"], 0x1p-11 + truncation);
      EXPECT_LE(errors["f16"], truncation);
      EXPECT_LE(errors["bf16"], truncation);
    }
  }
}

// The tensor cores keep about 13 bits of a few terms' sum. Those sums are added in f32, so the
// error does not grow with k.
TEST_P(TensorCorePrecision, ErrorOfEightBitFloats) {
  if (TestDevice().compute_capability() < 89) GTEST_SKIP() << "it has no tensor cores for them";
  for (const double least : {-1.0, 0.0}) {
    for (const char* mode : {"f8e4m3", "f8e5m2"}) {
      const double shallow = Error(mode, 256, least);
      const double deep = Error(mode, 16384, least);
      std::cout << absl::StrFormat("[%g, 1) %s  k=256 %.1e  k=16384 %.1e\n", least, mode, shallow,
                                   deep);
      EXPECT_LE(shallow, 0x1p-11);
      EXPECT_LE(deep, 0x1p-11);
      EXPECT_LE(deep, 1.25 * shallow + 0x1p-22);
    }
  }
}

TEST_P(TensorCorePrecision, InfinitiesAndNanAreAsInStrictArithmetic) {
  for (const char* mode : {"split", "tf32", "bf16", "f16"}) {
    SCOPED_TRACE(mode);
    EXPECT_EQ(Dot(mode, {kInfinity, 1}, {1, 1}), kInfinity);
    EXPECT_EQ(Dot(mode, {1.001, 1}, {-kInfinity, 1}), -kInfinity);
    EXPECT_TRUE(std::isnan(Dot(mode, {kInfinity, 1}, {0, 1})));
    EXPECT_TRUE(std::isnan(Dot(mode, {kInfinity, kInfinity}, {1, -1})));
    EXPECT_TRUE(std::isnan(Dot(mode, {NAN, 1}, {0, 1})));
  }
  for (const char* mode : {"split", "tf32", "bf16"}) {
    EXPECT_EQ(Dot(mode, {0x1p100, 1}, {0x1p100, 1}), kInfinity) << mode;
    EXPECT_EQ(Dot(mode, {0x1p127, 0x1p127}, {1, 1}), kInfinity) << mode;
  }
}

TEST_P(TensorCorePrecision, NanWithOnlyLowBitsSetStaysNan) {
  for (const std::string mode : {"split", "tf32"}) {
    const ProblemPtr problem = ProblemOf("matmul f32 4 4 precision=" + mode);
    const auto buffer = [](const std::array<uint32_t, 4>& bits) {
      const auto bytes = std::as_bytes(std::span(bits));
      return HostBuffer(bytes.begin(), bytes.end());
    };
    const auto fixture =
        Fixture::Create(SharedTestbed(), problem,
                        {.inputs = {buffer({0x7f800001}), buffer({std::bit_cast<uint32_t>(1.0F)})},
                         .check = [](std::span<const HostBuffer>) { return absl::OkStatus(); }});
    const auto plan = routine_.Prepare(*problem, TestDevice(), Unsplit(*problem));
    ASSERT_TRUE(Succeeded(fixture.value()->Run(plan.value())));
    EXPECT_TRUE(std::isnan(LoadValue(kF32, fixture.value()->outputs()[0].data(), 0))) << mode;
  }
}

TEST_P(TensorCorePrecision, AnInfinityStaysInItsRow) {
  EXPECT_EQ(Multiply("split", 2, {kInfinity, 1, 2, 3}, {1, 1, -1, 4}),
            (Values{kInfinity, -kInfinity, 5, 10}));
}

TEST_P(TensorCorePrecision, SplitKeepsEveryBitAtTheEndsOfTheRange) {
  for (const float value :
       {kLargest, 0x1.fffffep-110F, 0x1.234566p-120F, 0x1.2344p-130F, kSmallest}) {
    const HostValue scale = value > 1 ? 0x1p-100 : 0x1p100;
    EXPECT_EQ(Dot("split", {value, 0}, {scale, 0}), value * scale) << value;
    EXPECT_EQ(Dot("split", {0, 1}, {0, -value}), -value) << value;
  }
}

TEST_P(TensorCorePrecision, SubnormalsAreNotFlushed) {
  EXPECT_EQ(Dot("f16", {0x1p-24, 0}, {1, 0}), 0x1p-24);
  EXPECT_EQ(Dot("bf16", {0x1p-133, 0}, {1, 0}), 0x1p-133);
  EXPECT_EQ(Dot("tf32", {0x1p-136, 0}, {1, 0}), 0x1p-136);
  for (const char* mode : {"split", "tf32", "bf16"}) {
    EXPECT_EQ(Dot(mode, {0x1p-70, 0}, {0x1p-75, 0}), 0x1p-145) << mode;
  }
}

TEST_P(TensorCorePrecision, Tf32RoundsItsOperands) {
  EXPECT_EQ(Dot("tf32", {1 + 0x3p-12, 0}, {1, 0}), 1 + 0x1p-10);
  EXPECT_EQ(Dot("tf32", {1, 0}, {1 + 0x1p-12, 0}), 1);
  EXPECT_EQ(Dot("tf32", {kLargest, 0}, {0.5, 0}), kInfinity);
  EXPECT_EQ(Dot("tf32", {kSmallest, 0}, {0x1p100, 0}), 0);
}

INSTANTIATE_TEST_SUITE_P(, TensorCorePrecision, ::testing::Values("matmul_wgmma", "matmul_mma"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace rooftune
