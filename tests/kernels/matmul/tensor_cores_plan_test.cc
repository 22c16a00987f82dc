// The plans of the tensor cores' routines, for devices that need not be present.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The routine's first guess, with `changes`.
v1::Blueprint Guessed(const std::string& routine, const Problem& problem,
                      const v1::DeviceInfo& device, Settings changes = {}) {
  changes.merge(Catalog::Standard().Find(routine)->Infer(problem, device).at(0).settings);
  return MakeBlueprint(routine, changes);
}

std::vector<std::string> Kernels(const std::string& routine, const std::string& text,
                                 int split_k = 0) {
  const ProblemPtr problem = ProblemOf(text);
  const auto plan = Catalog::Standard().Prepare(
      *problem, H100Info(), Guessed(routine, *problem, H100Info(), {{"split_k", split_k}}));
  std::vector<std::string> kernels;
  for (const v1::Launch& launch : plan.value().launches()) {
    kernels.push_back(launch.kernel());
  }
  return kernels;
}

TEST(TensorCorePlans, LargeProductsGoToTheBestInstructionThatTheDeviceHas) {
  for (const char* text :
       {"matmul bf16 4096x4096 4096x4096", "matmul f16 3001x3003.T 3001x2999 out=f32",
        "matmul bf16 64x2048x128 64x2048x128.T", "matmul f32 4096x4096 4096x4096 precision=tf32",
        "matmul f32 4096x4096 4096x4096 precision=split"}) {
    EXPECT_EQ(InferredBlueprint(*ProblemOf(text), H100Info()).routine(), "matmul_wgmma") << text;
    EXPECT_EQ(InferredBlueprint(*ProblemOf(text), A100Info()).routine(), "matmul_mma") << text;
  }
  const ProblemPtr doubles = ProblemOf("matmul f64 4096x4096 4096x4096");
  EXPECT_EQ(InferredBlueprint(*doubles, H100Info()).routine(), "matmul_mma");
}

TEST(TensorCorePlans, OtherDevicesAndArithmeticAreRefused) {
  const ProblemPtr halves = ProblemOf("matmul bf16 512x512 512x512");
  v1::DeviceInfo turing = A100Info();
  turing.set_compute_capability(75);
  for (const std::string routine : {"matmul_wgmma", "matmul_mma"}) {
    const v1::Blueprint blueprint = Guessed(routine, *halves, H100Info());
    const auto expect_refused = [&](const ProblemPtr& problem, const v1::DeviceInfo& device) {
      EXPECT_THAT(Catalog::Standard().Find(routine)->Infer(*problem, device), IsEmpty());
      EXPECT_EQ(FailureKindOf(Catalog::Standard().Prepare(*problem, device, blueprint).status()),
                v1::FAILURE_KIND_UNAVAILABLE);
    };
    expect_refused(halves, routine == "matmul_mma" ? turing : A100Info());
    expect_refused(ProblemOf("matmul f32 512x512 512x512"), H100Info());
    expect_refused(ProblemOf("matmul i32 512x512 512x512"), H100Info());
    expect_refused(ProblemOf("matmul bf16 512x0 0x512"), H100Info());
  }
}

TEST(TensorCorePlans, TmaNeedsADriverThatTakesStridesInBytes) {
  const ProblemPtr problem = ProblemOf("matmul bf16 4096x4096 4096x4096");
  const v1::Blueprint wgmma = Guessed("matmul_wgmma", *problem, H100Info());
  v1::DeviceInfo device = H100Info();
  device.mutable_identity()->set_driver("NVIDIA CUDA 550.144.03");
  const absl::Status refusal = Catalog::Standard().Prepare(*problem, device, wgmma).status();
  EXPECT_EQ(FailureKindOf(refusal), v1::FAILURE_KIND_UNAVAILABLE);
  EXPECT_THAT(refusal.ToString(), HasSubstr("driver 555 or later"));
  EXPECT_EQ(InferredBlueprint(*problem, device).routine(), "matmul_mma");

  device.mutable_identity()->set_driver("NVIDIA CUDA 555.42.02");
  EXPECT_EQ(InferredBlueprint(*problem, device).routine(), "matmul_wgmma");
}

v1::DeviceInfo WithRates(v1::DeviceInfo device, double f32, double f64, double bf16, double bytes) {
  v1::DeviceRates& rates = *device.mutable_rates();
  rates.mutable_peaks()->insert({{"f32", f32}, {"f64", f64}, {"bf16", bf16}});
  rates.set_read_bytes_per_second(bytes);
  rates.set_launch_seconds(6.7e-6);
  return device;
}

// With the rates of a consumer card: slow f64, slower tensor cores, and a quarter of the bandwidth.
v1::DeviceInfo ConsumerCardInfo() { return WithRates(A100Info(), 70e12, 1.1e12, 140e12, 0.9e12); }

double BestEfficiency(const char* routine, const char* text, const v1::DeviceInfo& device) {
  return Catalog::Standard().Find(routine)->Infer(*ProblemOf(text), device).at(0).efficiency;
}

TEST(MeasuredRates, GuessesFollowTheDevicesOwnRoofline) {
  // Plain arithmetic is a fifteenth of an H200's bf16 peak, but half of this card's.
  const char* const halves = "matmul bf16 4096x4096 4096x4096";
  EXPECT_LT(BestEfficiency("matmul_tiled", halves, A100Info()), 0.1);
  EXPECT_GT(BestEfficiency("matmul_tiled", halves, ConsumerCardInfo()), 0.3);
  EXPECT_GT(BestEfficiency("matmul_mma", halves, ConsumerCardInfo()), 0.7);
  EXPECT_LE(BestEfficiency("matmul_mma", halves, ConsumerCardInfo()), 1);

  // The constants are an H200's, so its own rates change little.
  const v1::DeviceInfo h200 = WithRates(H100Info(), 66e12, 64e12, 940e12, 4.58e12);
  for (const char* text :
       {halves, "matmul f32 2048x2048 2048x2048", "matmul f32 1x8192 8192x8192"}) {
    EXPECT_EQ(BlueprintText(InferredBlueprint(*ProblemOf(text), h200)),
              BlueprintText(InferredBlueprint(*ProblemOf(text), H100Info())));
  }
}

TEST(MeasuredRates, NeverChangeABlueprintsPlan) {
  for (const char* text : {"matmul f32 512x8192 8192x512", "matmul f64 1000x3000 3000x1000",
                           "matmul bf16 8x65536 65536x512", "topk f32 32x131072 k=2048"}) {
    const ProblemPtr problem = ProblemOf(text);
    for (const v1::Blueprint& guess : Catalog::Standard().Infer(*problem, ConsumerCardInfo())) {
      const auto measured = Catalog::Standard().Prepare(*problem, ConsumerCardInfo(), guess);
      const auto typical = Catalog::Standard().Prepare(*problem, A100Info(), guess);
      ASSERT_EQ(measured.ok(), typical.ok());
      if (measured.ok()) EXPECT_EQ(measured->DebugString(), typical->DebugString());
    }
  }
}

TEST(TensorCorePlans, PortableGuessesFollowInCaseTheDriverRefuses) {
  const auto guesses =
      Catalog::Standard().Infer(*ProblemOf("matmul bf16 4096x4096 4096x4096"), H100Info());
  EXPECT_NE(std::ranges::find(guesses, "matmul_mma", &v1::Blueprint::routine), guesses.end());
  EXPECT_NE(std::ranges::find(guesses, "matmul_tiled", &v1::Blueprint::routine), guesses.end());
}

TEST(TensorCorePlans, ADriverThatRefusesWgmmaMakesItUnavailable) {
  if (TestDevice().compute_capability() == 90) GTEST_SKIP() << "this driver takes it";
  const ProblemPtr problem = ProblemOf("matmul bf16 64x64 64x64");
  const auto plan = Catalog::Standard().Prepare(*problem, H100Info(),
                                                Guessed("matmul_wgmma", *problem, H100Info()));
  EXPECT_EQ(FailureKindOf(SharedTestbed().programs().Get(plan.value().programs(0)).status()),
            v1::FAILURE_KIND_UNAVAILABLE);
}

TEST(TensorCorePlans, TilesAreTransposedWhereThatFillsTheDevice) {
  const auto transposed = [](const char* text) {
    return SettingsOf(InferredBlueprint(*ProblemOf(text), H100Info())).contains("transposed");
  };
  EXPECT_TRUE(transposed("matmul bf16 3000x2048 2048x512"));
  EXPECT_FALSE(transposed("matmul bf16 4096x4096 4096x4096"));
}

TEST(TensorCorePlans, DescribeTheTensorMapsOfATransposedTile) {
  const auto plan = Catalog::Standard().Prepare(
      *ProblemOf("matmul bf16 200x64 64x256"), H100Info(),
      BlueprintOf("matmul_wgmma(tile_m=128,tile_n=96,stages=3,band=1,split_k=0,transposed=1)"));
  const v1::Launch& launch = plan.value().launches(0);
  std::vector<std::string> maps;
  for (const v1::TensorMap& map : launch.tensor_maps()) {
    const v1::Argument& buffer = launch.arguments(map.argument());
    maps.push_back(absl::StrFormat("%d: %s, %dx%d in boxes of %dx%d", map.slot(),
                                   buffer.has_output()   ? "c"
                                   : buffer.input() == 0 ? "a"
                                                         : "b",
                                   map.rows(), map.columns(), map.box_rows(), map.box_columns()));
  }
  EXPECT_THAT(maps,
              ElementsAre("0: b, 64x256 in boxes of 64x64", "1: a, 200x64 in boxes of 96x64",
                          "4: a, 200x64 in boxes of 8x64", "2: c, 200x256 in boxes of 32x16"));
}

TEST(TensorCorePlans, ATileOverTheRegistersIsRefused) {
  const ProblemPtr problem = ProblemOf("matmul bf16 4096x4096 4096x4096");
  const auto plan = Catalog::Standard().Prepare(
      *problem, H100Info(),
      Guessed("matmul_wgmma", *problem, H100Info(), {{"tile_m", 256}, {"tile_n", 256}}));
  EXPECT_EQ(FailureKindOf(plan.status()), v1::FAILURE_KIND_UNAVAILABLE);
  EXPECT_THAT(std::string(plan.status().message()), HasSubstr("registers"));
}

TEST(TensorCorePlans, OnlyOperandsThatTheLoadsCannotTakeArePacked) {
  const std::string pack = "matmul_pack";
  const std::string wgmma = "matmul_wgmma";
  EXPECT_THAT(Kernels(wgmma, "matmul bf16 512x512.T 512x512"), ElementsAre(wgmma));
  EXPECT_THAT(Kernels(wgmma, "matmul bf16 501x509@512,1 509x503@1,512+8"), ElementsAre(wgmma));
  EXPECT_THAT(Kernels(wgmma, "matmul bf16 512x512 512x516"), ElementsAre(pack, wgmma));
  EXPECT_THAT(Kernels(wgmma, "matmul bf16 512x512@512,1+1 512x512@1024,2"),
              ElementsAre(pack, pack, wgmma));

  // Only mma can transpose 32-bit elements.
  const std::string tf32 = "matmul f32 512x512 512x512 precision=tf32";
  EXPECT_THAT(Kernels(wgmma, tf32), ElementsAre(pack, wgmma));
  EXPECT_THAT(Kernels("matmul_mma", tf32), ElementsAre("matmul_mma"));
}

TEST(TensorCorePlans, SplitPrecisionRecomputesAfterThePartialResultsAreSummed) {
  EXPECT_THAT(Kernels("matmul_wgmma", "matmul f32 128x8192 8192x128 precision=split", 1),
              ElementsAre("matmul_pack", "matmul_pack", "matmul_wgmma", "matmul_sum_partials",
                          "matmul_naive"));
}

TEST(TensorCorePlans, ADeepProductIsSplitOverTheDevice) {
  const ProblemPtr problem = ProblemOf("matmul bf16 128x400000 128x400000.T");
  for (const v1::DeviceInfo& device : {H100Info(), A100Info()}) {
    const auto plan = Catalog::Standard().PrepareInferred(*problem, device);
    EXPECT_GT(plan.value().launches(0).groups(), device.identity().compute_units() * 3 / 4);
  }
}

TEST(TensorCorePlans, TestShapesReachEveryGuess) {
  for (const char* text : {
           "matmul bf16 4096x4096 4096x4096",
           "matmul bf16 3000x3003 3003x3001",
           "matmul bf16 4096x9124.T 4096x5124",
           "matmul bf16 1x8192 28672x8192.T",
           "matmul bf16 8192 8192x4096",
           "matmul bf16 4096x8192 8192",
           "matmul bf16 4096x1 1x4096",
           "matmul f16 16x500000 500000x1024 out=f32",
           "matmul f16 8457x2048 35x2048.T",
           "matmul f16 64x2048x128 64x2048x128.T",
           "matmul f16 8x1x512x64 1x12x64x512",
           "matmul f16 8x512x1024 1024x1024",
           "matmul f16 4096x104@128,1+8 104x208@256,1",
           "matmul bf16 65536x32768 32768x4096",
           "matmul f32 2048x2048.T 2048x2048 precision=tf32",
           "matmul f32 2047x2049 2049x2051 precision=split",
           "matmul f64 2048x2049 2049x2048",
       }) {
    const ProblemPtr problem = ProblemOf(text);
    for (const v1::DeviceInfo& device : {H100Info(), A100Info()}) {
      for (const char* routine : {"matmul_wgmma", "matmul_mma"}) {
        for (const Guess& guess : Catalog::Standard().Find(routine)->Infer(*problem, device)) {
          EXPECT_TRUE(TestShapesReach(*problem, MakeBlueprint(routine, guess.settings), device));
        }
      }
    }
  }
}

}  // namespace
}  // namespace rooftune
