#include "kernels/fusion/problem.h"

#include <gmock/gmock.h>

#include <cmath>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/expression/interval.h"
#include "tests/kernels/fusion/examples.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// `steps` additions of a long scalar, and then a sum.
std::string LongFusion(int steps) {
  std::string text = "fusion f32 8x64";
  for (int i = 0; i < steps; ++i) {
    absl::StrAppend(&text, " v", i + 1, "=add(v", i, ",0.123456789012345)");
  }
  return absl::StrCat(text, " v", steps + 1, "=sum(v", steps, ",axis=1) return=v", steps + 1);
}

TEST(FusionProblem, TextAndMessageReadBack) {
  for (const std::string& text :
       {Softmax("8x64"), Softmax("4x5x6", "0&2"), LayerNorm(3, 8), SquaredDistance("8x4.T 8", ""),
        std::string("fusion u8 3 bool:2x1 v2=mask_where(7,v1,v0) v3=clip(v2,1,v0) "
                    "v4=less(18446744073709551616,v3) v5=sum(v4,axis=,out=i32) return=v5,v2")}) {
    const ProblemPtr problem = ProblemOf(text);
    EXPECT_EQ(problem->Text(), text);
    EXPECT_EQ((*ProblemFromProto(problem->ToProto()))->Text(), text);
  }
  EXPECT_EQ(ProblemOf(Softmax("8x64", "-1"))->Text(), Softmax("8x64"));
}

TEST(FusionProblem, ErrorsSayWhatWasExpected) {
  const std::pair<std::string, const char*> cases[] = {
      {"fusion f32 8 v1=exp(v0)", "expected an option such as return=v3,v5"},
      {"fusion f32 8 v1=exp return=v1", "expected a call"},
      {"fusion f32 8 v1=relu(v0) return=v1", "cannot parse operation \"relu\""},
      {"fusion f32 8 v1=exp(v0,axis=1) return=v1", "exp has no option \"axis\""},
      {"fusion f32 8 v1=exp(v1) return=v1", "expected an input or an earlier node"},
      {"fusion f32 8 v1=exp(v0) return=v0", "cannot return v0"},
      {"fusion f32 8 v1=exp(v0) return=v1,v1", "each at most once"},
      {"fusion f32 8 8 v2=exp(v0) return=v2", "v1 of the fusion is neither read nor returned"},
      {"fusion f32 8 v1=sum(v0,v0) return=v1", "takes 1 operand(s), not 2"},
      {"fusion f32 8 i32:8 v2=add(v0,v1) return=v2", "different dtypes"},
      {"fusion f32 8 2x8 v2=exp(v0) v3=add(v2,v1) return=v2,v3", "of shape 8: expected 2x8"},
      {"fusion f32 4x8 v1=sum(v0,axis=0) v2=sum(v0,axis=1) v3=add(v1,v2) return=v3", "same axes"},
      {"fusion f32 4x1 4x8 v2=sum(v0,axis=1) v3=add(v2,v1) return=v3", "does not span"},
      {"fusion f32 0x8 v1=sum(v0,axis=1) return=v1", "empty shape"},
      {"fusion f32 1 v1=sum(v0) v2=sum(v1) v3=sum(v2) v4=sum(v3) v5=sum(v4) return=v5",
       "limit is 4"},
      {LongFusion(33), "0 to 32 scalars, not 33"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(ParseProblem(text).status().ToString(), HasSubstr(message)) << text;
  }
}

TEST(FusionProblem, ScalarsChangeNeitherKeyNorVariant) {
  const auto scaled = [](const char* function, const char* scalar) {
    return ProblemOf(absl::StrCat("fusion f32 8x64 v1=", function, "(v0,", scalar,
                                  ") v2=add(v1,2) v3=sum(v2,axis=1) return=v3"));
  };
  const auto variant = [](const ProblemPtr& problem) {
    return Catalog::Standard().PrepareInferred(*problem, H100Info())->variant();
  };
  EXPECT_EQ(scaled("add", "2")->Key(), scaled("add", "0.5")->Key());
  EXPECT_EQ(variant(scaled("add", "2")), variant(scaled("add", "0.5")));
  EXPECT_NE(scaled("add", "2")->Key(), scaled("divide", "2")->Key());
}

TEST(FusionProblem, AGrowingRowTakesFewVariants) {
  const auto variants = [](const v1::DeviceInfo& device, bool fused) {
    std::set<std::string> seen;
    for (int length = 1; length <= 4096; length += 1 + length / 9) {
      const std::string input = absl::StrCat("12x", length);
      const ProblemPtr problem = ProblemOf(fused ? Softmax(input) : "sum f32 " + input + " axis=1");
      seen.insert(Catalog::Standard().PrepareInferred(*problem, device)->variant());
    }
    return seen.size();
  };
  const v1::DeviceInfo cpu = CpuInfo(132, 32);
  EXPECT_EQ(variants(cpu, true), 1);
  EXPECT_EQ(variants(H100Info(), true), 2);  // For rows that are aligned, and for the others.
  EXPECT_EQ(variants(cpu, false), 2);        // For rows of one element, and for the others.
  EXPECT_EQ(variants(H100Info(), false), 2);
}

TEST(FusionProblem, TestShapesReachEachGuess) {
  for (const v1::DeviceInfo& device : {TestDevice(), H100Info()}) {
    for (const std::string& text :
         {Softmax("16384x4096"), Softmax("512x128256"), Softmax("8x50257"), LayerNorm(65536, 768),
          Softmax("32x64x56x56", "0&2&3"), SquaredDistance("9000x4096 4096", "0"),
          SquaredDistance("100000000 100000000", ""), SquaredDistance("1000000x3 3", "1"),
          std::string("fusion bf16 8x512x12x2x32@393216,768,64,-32,1+32 512x1x1x32 "
                      "v2=multiply(v0,v1) v3=negative(v2) return=v3")}) {
      const ProblemPtr problem = ProblemOf(text);
      for (const v1::Blueprint& blueprint : Catalog::Standard().Infer(*problem, device)) {
        if (!Catalog::Standard().Prepare(*problem, device, blueprint).ok()) continue;
        EXPECT_TRUE(TestShapesReach(*problem, blueprint, device));
      }
    }
  }
}

TEST(FusionProblem, KnowsItsPartsAndItsCost) {
  const ProblemPtr problem = ProblemOf(Softmax("8x64"));
  std::vector<std::string> parts;
  for (const ProblemPtr& part : problem->UnfusedProblems()) {
    parts.push_back(part->Text());
  }
  EXPECT_THAT(parts, ElementsAre("max f32 8x64 axis=1 keepdims=true", "subtract f32 8x64 8x1",
                                 "exp f32 8x64", "sum f32 8x64 axis=1 keepdims=true",
                                 "divide f32 8x64 8x1"));
  EXPECT_EQ(problem->AnchorProblem()->Text(), parts[0]);
  EXPECT_EQ(problem->cost().bytes(), 2 * 8 * 64 * 4);
  EXPECT_TRUE(problem->tunable());
  EXPECT_FALSE(ProblemOf(LongFusion(30))->tunable());
}

// The softmax of a test case's rows, which leaves one column out of each sum.
HostBuffer SoftmaxWithout(const HostBuffer& input, int64_t columns, int64_t dropped) {
  HostBuffer output(input.size());
  for (int64_t first = 0; first < std::ssize(input) / 4; first += columns) {
    const auto term = [&](int64_t i) { return std::exp(LoadValue(kF32, input.data(), first + i)); };
    HostValue sum = 0;
    for (int64_t i = 0; i < columns; ++i) {
      if (i != dropped) sum += term(i);
    }
    for (int64_t i = 0; i < columns; ++i) {
      StoreValue(kF32, output.data(), first + i, term(i) / sum);
    }
  }
  return output;
}

TEST(FusionReference, CatchesADroppedElement) {
  const TestCase test = ProblemOf(Softmax("19x1100"))->MakeTestCase(Pattern::kExact, 1);
  const auto check = [&](int64_t dropped) {
    return test.check(std::vector<HostBuffer>{SoftmaxWithout(test.inputs[0], 1100, dropped)});
  };
  EXPECT_TRUE(Succeeded(check(-1)));
  for (const int64_t dropped : {0, 1, 517, 1098, 1099}) {
    EXPECT_THAT(check(dropped).ToString(), HasSubstr("expected")) << dropped;
  }
}

TEST(FusionReference, BoundsIllConditionedExpressions) {
  const auto bound = [](const char* nodes, HostValue x) {
    const ProblemPtr problem = ProblemOf(absl::StrCat("fusion f32 1 ", nodes));
    const Expression& expression = dynamic_cast<const LoopProblem&>(*problem).loop().expression;
    return Evaluate(expression, std::vector{Interval::Exactly(x)})[0].Text();
  };
  EXPECT_EQ(bound("v1=add(v0,0.5) v2=floor(v1) return=v2", 0.5), "1");
  EXPECT_EQ(bound("v1=exp(v0) v2=floor(v1) return=v2", 0), "0 to 1");
  EXPECT_EQ(bound("v1=exp(v0) v2=equal(v1,1) return=v2", 0), "0 to 1");
  EXPECT_EQ(bound("v1=exp(v0) v2=equal(v1,1) return=v2", 1), "0");
  EXPECT_EQ(bound("v1=exp(v0) v2=subtract(v1,1) v3=reciprocal(v2) return=v3", 0), "-inf to inf");
  EXPECT_EQ(bound("v1=exp(v0) v2=acos(v1) return=v2", 0), "any value");
  EXPECT_THAT(bound("v1=log(v0) v2=add(v1,1) return=v2", -1), HasSubstr("nan"));
}

}  // namespace
}  // namespace rooftune
