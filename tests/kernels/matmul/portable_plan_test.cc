// What the portable routines plan for devices that need not be at hand.
#include <gmock/gmock.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "server/testbed/verifier.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A GPU with no vendor routines.
v1::DeviceInfo PlainGpuInfo(int units, int local_kib) {
  v1::DeviceInfo info = H100Info();
  info.mutable_identity()->set_compute_units(units);
  info.set_local_memory_bytes(int64_t{local_kib} << 10);
  info.set_max_group_size(256);
  info.set_compute_capability(0);
  return info;
}

absl::StatusOr<v1::LaunchPlan> PlanOf(std::string_view text, const v1::DeviceInfo& device) {
  return Catalog::Standard().PrepareInferred(*ProblemOf(text), device);
}

// Why the problem's first guess is refused once these settings are changed.
std::string RefusalOf(std::string_view text, const v1::DeviceInfo& device, Settings changes) {
  const v1::Blueprint guess = PlanOf(text, device)->blueprint();
  changes.merge(SettingsOf(guess));
  const v1::Blueprint changed = MakeBlueprint(guess.routine(), changes);
  return Catalog::Standard().Prepare(*ProblemOf(text), device, changed).status().ToString();
}

TEST(PortableMatmulPlans, EveryGuessFitsAndCanBeVerifiedOnTestShapes) {
  constexpr const char* kOperands[] = {
      "4096x4096 4096x4096", "3000x3003 3003x3001",        "1x8192 28672x8192.T",
      "2816 2816x8448",      "16x500000 500000x1024",      "8457x2048 35x2048.T",
      "2048x7133.T 2048x3",  "64x256x64 64x256x64.T",      "70000x2x2 70000x2x2",
      "100000 100000",       "5x1x99x70@0,0,140,2 3x70x33"};
  for (const v1::DeviceInfo& device :
       {CpuInfo(2, 32), CpuInfo(48, 64), PlainGpuInfo(132, 48), PlainGpuInfo(8, 16)}) {
    for (const char* dtype : {"f32", "bf16", "f64"}) {
      for (const char* operands : kOperands) {
        const ProblemPtr problem = ProblemOf(absl::StrCat("matmul ", dtype, " ", operands));
        const std::vector<v1::Blueprint> guesses = Catalog::Standard().Infer(*problem, device);
        EXPECT_NE(guesses.front().routine(), "matmul_naive") << problem->Text();
        for (const v1::Blueprint& guess : guesses) {
          EXPECT_TRUE(TestShapesReach(*problem, guess, device));
        }
      }
    }
  }
}

TEST(PortableMatmulPlans, OnlyAnEmptyDepthNeedsALaunch) {
  for (const v1::DeviceInfo& device : {CpuInfo(2, 32), PlainGpuInfo(132, 48), H100Info()}) {
    for (const char* operands : {"0x2048 2048x99", "99x2048 2048x0", "0x99x2048 0x2048x99"}) {
      EXPECT_EQ(PlanOf(absl::StrCat("matmul bf16 ", operands), device)->launches_size(), 0);
    }
    EXPECT_GT(PlanOf("matmul bf16 2048x0 0x2048", device)->launches_size(), 0);
  }
}

TEST(PortableMatmulPlans, EachKindOfShapeGetsItsRoutine) {
  const struct {
    const char* problem;
    const char* on_gpu;
    const char* on_cpu;
  } kCases[] = {
      {"matmul f32 2048x2048 2048x2048", "matmul_tiled", "matmul_general"},
      {"matmul f32 2048x2048 2048x2048@4096,2", "matmul_tiled", "matmul_packed"},
      {"matmul f32 1x4096 4096x4096.T", "matmul_skinny", "matmul_general"},
      {"matmul bf16 7680x2560.T 7680x4", "matmul_skinny", "matmul_streamed"},
      {"matmul f32 70000x2x2 70000x2x2", "matmul_direct", "matmul_direct"},
  };
  for (const auto& [problem, on_gpu, on_cpu] : kCases) {
    EXPECT_EQ(PlanOf(problem, PlainGpuInfo(132, 48))->blueprint().routine(), on_gpu) << problem;
    EXPECT_EQ(PlanOf(problem, CpuInfo(8, 32))->blueprint().routine(), on_cpu) << problem;
  }
}

TEST(PortableMatmulPlans, OnlyHugeProblemsGetWideAddresses) {
  for (const v1::DeviceInfo& device : {CpuInfo(2, 32), PlainGpuInfo(132, 48)}) {
    EXPECT_FALSE(PlanOf("matmul f32 8192x8192 8192x8192", device)->wide_addressing());
    EXPECT_TRUE(PlanOf("matmul f32 50000x8 8x50000", device)->wide_addressing());
    EXPECT_TRUE(PlanOf("matmul f32 1x50000 50000x50000", device)->wide_addressing());
  }
}

TEST(PortableMatmulPlans, RefusalsSayWhatIsLacking) {
  const char* const square = "matmul f32 2048x2048 2048x2048";
  const v1::DeviceInfo gpu = PlainGpuInfo(8, 16);
  EXPECT_THAT(RefusalOf(square, gpu, {{"tile_k", 32}}), HasSubstr("local memory"));
  EXPECT_THAT(RefusalOf(square, gpu, {{"item_m", 16}, {"item_n", 16}}), HasSubstr("registers"));
  EXPECT_THAT(RefusalOf(square, gpu, {{"async_copy", 1}}), HasSubstr("compute capability"));
  EXPECT_THAT(
      RefusalOf("matmul f32 2048x2048 2048x2048@4096,2", CpuInfo(2, 64), {{"tile_rows", 12}}),
      HasSubstr("registers"));
}

// A batch is folded into the rows here, so no test shape has few enough to be streamed by choice.
TEST(PortableMatmulPlans, BothPathsOfTheGeneralKernelAreVerified) {
  const v1::DeviceInfo cpu = CpuInfo(2, 32);
  for (const char* text : {"matmul f32 4x100x768 768x768", "matmul f32 768 768x768"}) {
    const auto tests = TestPlansFor(Catalog::Standard(), cpu, *ProblemOf(text), *PlanOf(text, cpu));
    ASSERT_FALSE(tests.empty());
    std::set<std::string> paths;
    for (const v1::LaunchPlan& plan : tests[0].plans) {
      paths.insert(BlueprintText(plan.blueprint()));
    }
    EXPECT_THAT(paths, ElementsAre("matmul_general(streamed=0)", "matmul_general(streamed=1)"));
  }
}

// Whether tiles are split depends on the sizes, and the two kinds of plan are different variants.
TEST(PortableMatmulPlans, TiledVariantsAreRehearsedOnSeveralTiles) {
  const v1::DeviceInfo gpu = PlainGpuInfo(132, 48);
  for (const auto& [text, launches] :
       {std::pair("matmul f32 8448x64 64x8192", 1), std::pair("matmul f32 512x8192 8192x512", 2)}) {
    const v1::LaunchPlan plan = *PlanOf(text, gpu);
    ASSERT_EQ(plan.launches_size(), launches) << text;
    int64_t most_outputs = 0;
    for (const TestPlans& rehearsal :
         TestPlansFor(Catalog::Standard(), gpu, *ProblemOf(text), plan)) {
      most_outputs = std::max(most_outputs, rehearsal.problem->outputs()[0].elements());
    }
    EXPECT_GT(most_outputs, 256 * 256) << text;
  }
}

}  // namespace
}  // namespace rooftune
