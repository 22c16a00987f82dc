#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <string>

#include "absl/strings/str_cat.h"
#include "kernels/core/failure.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;

TEST(TopKProblem, TextIsCanonicalAndReadsBack) {
  EXPECT_EQ(ProblemOf("topk f32 4x9 k=2 largest=true")->Text(), "topk f32 4x9 axis=1 k=2");
  const char* const text = "topk i8 4x9.T axis=0 k=0 largest=false";
  EXPECT_EQ((*ProblemFromProto(ProblemOf(text)->ToProto()))->Text(), text);
}

TEST(TopKProblem, HasAKeyAndACost) {
  const ProblemPtr problem = ProblemOf("topk bf16 100x30 axis=1 k=5");
  EXPECT_EQ(problem->Key(), "topk bf16 bf16 bf16 indices rows: length=32 stride=1 count=128 k=8");
  EXPECT_EQ(problem->outputs()[1].Text(), "100x5");
  EXPECT_EQ(problem->cost().bytes(), 6000 + 500 * (2 + 8));
  EXPECT_EQ(ProblemOf("topk f32 4096 k=3000")->Reduced(0.1)->Text(), "topk f32 3008 axis=0 k=3000");
}

TEST(TopKProblem, ErrorsNameTheValue) {
  const std::pair<const char*, const char*> cases[] = {
      {"topk f32 3x4 k=5", "k must be from 0 to 4, the length of axis 1 of shape 3x4, not 5"},
      {"topk f32 3x4 k=-1", "not -1"},
      {"topk f32 3x4", "topk needs a count"},
      {"topk f32 3x4 k=1 axis=4294967296", "axis 4294967296 is out of range"},
      {"topk f32 scalar k=1", "rank 0"},
      {"topk f32 k=1", "takes 1 operand, not 0"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(ParseProblem(text).status().ToString(), HasSubstr(message)) << text;
  }
}

constexpr const char* kGroups = "topk_groups(group_size=32,items_per_unit=512,unroll=2)";
constexpr const char* kSelect = "topk_select(capacity=512,group_size=64,groups_per_unit=4)";
constexpr const char* kBlueprints[] = {
    "topk_heap(block=16,tasks_per_unit=4)",
    "topk_items(group_size=64,items_per_unit=128,unroll=2)",
    kGroups,
    "topk_merge(group_size=64)",
    kSelect,
    "topk_radix(tasks_per_unit=4)",
};

std::vector<HostValue> Indices(const char* text, const char* blueprint,
                               const std::vector<HostValue>& input) {
  return Compute(ProblemOf(text), BlueprintOf(blueprint), {input})[1];
}

bool RunsHere(const char* blueprint) {
  return Catalog::Standard()
      .Prepare(*ProblemOf("topk f32 9 k=1"), TestDevice(), BlueprintOf(blueprint))
      .ok();
}

class EveryRoutine : public ::testing::TestWithParam<const char*> {
  void SetUp() override {
    if (!RunsHere(GetParam())) GTEST_SKIP() << "it is for another kind of device";
  }
};

TEST_P(EveryRoutine, TakesEveryShape) {
  for (const char* shape :
       {"5 k=5", "8 k=8", "3x4 k=0", "0x9 k=5", "70001 k=7", "65536 k=8", "300x9 k=6", "33x128 k=8",
        "9x1103 k=5", "3x20011 k=8", "1103x9 axis=0 k=6", "3x37x50 axis=1 k=7", "40x67.T k=8",
        "9x301@321,1+1 k=8", "9x70@-150,-2+1400 k=8", "9x70@0,1 k=5", "9x70@1,0 k=5"}) {
    EXPECT_TRUE(Computes(ProblemOf(absl::StrCat("topk f32 ", shape)), BlueprintOf(GetParam())));
  }
}

// Small enough for a simulated device.
TEST_P(EveryRoutine, TakesSmallShapes) {
  for (const char* text :
       {"topk f32 2101+1 k=7", "topk f32 5x36 k=8", "topk f32 67x3 axis=0 k=5"}) {
    EXPECT_TRUE(Computes(ProblemOf(text), BlueprintOf(GetParam())));
  }
}

TEST_P(EveryRoutine, RanksNanHighestAndBreaksTiesByIndex) {
  const std::vector<HostValue> input = {-0.0, -NAN, -INFINITY, 0.0, INFINITY, NAN, -0.0};
  EXPECT_THAT(Indices("topk f32 7 k=7", GetParam(), input), ElementsAre(1, 5, 4, 0, 3, 6, 2));
  EXPECT_THAT(Indices("topk f32 7 k=7 largest=false", GetParam(), input),
              ElementsAre(2, 0, 3, 6, 4, 1, 5));
  EXPECT_THAT(
      Indices("topk f32 40001 k=5 largest=false", GetParam(), std::vector<HostValue>(40001, NAN)),
      ElementsAre(0, 1, 2, 3, 4));
}

TEST_P(EveryRoutine, TakesRisingInput) {
  std::vector<HostValue> input(4096);
  std::iota(input.begin(), input.end(), 0);
  EXPECT_THAT(Indices("topk f32 4096 k=13", GetParam(), input),
              ElementsAreArray(input.rbegin(), input.rbegin() + 13));
}

TEST_P(EveryRoutine, AddressesWith64Bits) {
  EXPECT_TRUE(Computes(ProblemOf("topk f64 3x9001@-9008,1+18016 k=3"), BlueprintOf(GetParam()),
                       /*force_wide=*/true));
}

INSTANTIATE_TEST_SUITE_P(TopK, EveryRoutine, ::testing::ValuesIn(kBlueprints),
                         [](const auto& info) { return BlueprintOf(info.param).routine(); });

TEST(TopK, OrdersEveryDType) {
  size_t turn = 0;
  for (const char* dtype : {"f16", "bf16", "i8", "i64", "u64", "i16", "bool", "u32", "i32", "u8"}) {
    const char* const largest = turn % 3 == 0 ? "false" : "true";
    const char* const blueprint = kBlueprints[turn++ % std::size(kBlueprints)];
    if (!RunsHere(blueprint)) continue;
    EXPECT_TRUE(Computes(ProblemOf(absl::StrCat("topk ", dtype, " 300x960 k=4 largest=", largest)),
                         BlueprintOf(blueprint)));
  }
}

TEST(TopK, TakesAnyKUpToTheLength) {
  for (const char* shape : {"1 k=1", "9x70 k=1", "9x700 k=33", "2x5001 k=1500", "3x2049 k=2049",
                            "3x5001 k=512", "150001 k=300", "9x3000@1,0 k=400"}) {
    const ProblemPtr problem = ProblemOf(absl::StrCat("topk f32 ", shape));
    for (const v1::Blueprint& blueprint : {BlueprintOf(kBlueprints[0]), BlueprintOf(kBlueprints[3]),
                                           BlueprintOf(kSelect), InferredBlueprint(*problem)}) {
      EXPECT_TRUE(Computes(problem, blueprint));
    }
  }
  for (const char* blueprint : {kBlueprints[1], kGroups}) {
    const auto plan = Catalog::Standard().Prepare(*ProblemOf("topk f32 99 k=33"), TestDevice(),
                                                  BlueprintOf(blueprint));
    EXPECT_EQ(FailureKindOf(plan.status()), v1::FAILURE_KIND_UNAVAILABLE);
  }
}

TEST(TopK, ALargeKGetsARadixRoutine) {
  for (const char* text : {"topk f32 32x131072 k=2048", "topk bf16 32x131072 k=131072",
                           "topk f32 40000000 k=20000000"}) {
    EXPECT_EQ(InferredBlueprint(*ProblemOf(text), H100Info()).routine(), "topk_select") << text;
    EXPECT_EQ(InferredBlueprint(*ProblemOf(text), A100Info()).routine(), "topk_select") << text;
    if (TestDevice().kind() != v1::DEVICE_KIND_CPU) continue;
    EXPECT_EQ(InferredBlueprint(*ProblemOf(text)).routine(), "topk_radix") << text;
  }
  EXPECT_EQ(InferredBlueprint(*ProblemOf("topk f32 256x128256 k=50"), H100Info()).routine(),
            "topk_groups");
}

// The daemon estimates an operation's time from these, to refuse one that would block the device.
TEST(TopK, GuessesAdmitThatALargeKIsFarFromTheRoofline) {
  v1::DeviceInfo cpu = CpuInfo(2, 32);
  cpu.mutable_rates()->set_read_bytes_per_second(40e9);
  const auto seconds = [&](const char* routine, const char* text) {
    const ProblemPtr problem = ProblemOf(text);
    return problem->cost().bytes() / 40e9 /
           Catalog::Standard().Find(routine)->Infer(*problem, cpu).at(0).efficiency;
  };
  EXPECT_GT(seconds("topk_heap", "topk f32 40000000 k=20000000"), 10);
  EXPECT_GT(seconds("topk_radix", "topk f32 40000000 k=20000000"), 0.3);
  EXPECT_LT(seconds("topk_heap", "topk f32 40000000 k=8"), 0.02);
}

TEST(TopK, AGroupGoesOnWhenItCollectsTooMuch) {
  EXPECT_TRUE(Computes(ProblemOf("topk f32 9x2001 k=32"), BlueprintOf(kGroups)));

  // Three work-items' shares hold all of the great values, in rising order.
  std::vector<HostValue> input(2000);
  for (int i = 0; i < 2000; i++) {
    input[i] = i % 128 < 12 ? i : -i;
  }
  EXPECT_THAT(Indices("topk f32 2000 k=5", kGroups, input),
              ElementsAre(1931, 1930, 1929, 1928, 1927));
}

TEST(TopK, TestShapesReachEveryGuess) {
  for (const char* dtype : {"f32 ", "bf16 "}) {
    for (const char* shape :
         {"16384x16384 k=8", "256x128256 k=50", "1x16777216 k=10", "1048576x128 k=8", "64x128 k=8",
          "8x50257 k=1000", "8x50257 k=50257", "16384x16384 axis=0 k=8", "2x4294967296 k=2"}) {
      const ProblemPtr problem = ProblemOf(absl::StrCat("topk ", dtype, shape));
      for (const v1::DeviceInfo& device : {TestDevice(), H100Info()}) {
        for (const v1::Blueprint& blueprint : Catalog::Standard().Infer(*problem, device)) {
          if (!Catalog::Standard().Prepare(*problem, device, blueprint).ok()) continue;
          EXPECT_TRUE(TestShapesReach(*problem, blueprint, device));
        }
      }
    }
  }
}

}  // namespace
}  // namespace rooftune
