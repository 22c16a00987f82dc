// How many programs the default kernels need while a length grows.
#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <vector>

#include "server/testbed/verifier.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

size_t CountVariants(const char* pattern, const v1::DeviceInfo& device) {
  std::set<std::string> variants;
  for (int length = 2; length <= 4096; length += 1 + length / 20) {
    const ProblemPtr problem = AtLength(pattern, length);
    variants.insert(Catalog::Standard().PrepareInferred(*problem, device)->variant());
  }
  return variants.size();
}

TEST(GrowingLength, KeepsItsProgramsOnACpu) {
  for (const v1::DeviceInfo& device : {CpuInfo(2, 32), CpuInfo(16, 64)}) {
    for (const char* pattern : {
             "matmul f32 Nx1024 1024x3072",
             "matmul bf16 Nx4096 1024x4096.T",
             "fusion f32 Nx512 2048x512.T 2048 v3=matmul(v0,v1) v4=add(v3,v2) return=v4",
             "matmul f32 16xNx64 16xNx64.T",
             "matmul f32 16xNxN 16xNx64",
             "matmul f32 16x1x64 16xNx64.T",
             "matmul f32 16x1xN 16xNx64",
             "attention f32 1x32xNx128 1x8xNx128 1x8xNx128 causal=true",
             "attention bf16 1x32x1x128 1x8xNx128 1x8xNx128",
             "max f32 16xNxN axis=2",
             "take f32 32000x1024 i64:N",
             "concat f32 8xNx64 8x1x64 axis=1",
         }) {
      EXPECT_EQ(CountVariants(pattern, device), 1) << pattern;
    }
  }
}

// Each has a variant of its own for aligned lengths on a GPU.
constexpr const char* kAlignedPatterns[] = {
    "matmul bf16 3xNx64 3xNx64.T",
    "fusion bf16 Nx64 Nx64.T N v3=matmul(v0,v1) v4=add(v3,v2) return=v4",
    "fusion f32 3xNxN v1=max(v0,axis=2) v2=subtract(v0,v1) return=v2",
    "attention bf16 3xNx64 3xNx64 3xNx64 NxN",
};

TEST(GrowingLength, AnOddLengthsVariantCanStandInOnAGpu) {
  const Catalog& catalog = Catalog::Standard();
  for (const char* pattern : kAlignedPatterns) {
    const v1::LaunchPlan odd = *catalog.PrepareInferred(*AtLength(pattern, 135), H100Info());
    const auto variant = [&](Alignment alignment) {
      return catalog
          .Prepare(*AtLength(pattern, 136), H100Info(), odd.blueprint(), false, alignment)
          ->variant();
    };
    EXPECT_NE(variant(Alignment::kUse), odd.variant()) << pattern;
    EXPECT_EQ(variant(Alignment::kIgnore), odd.variant()) << pattern;
  }
}

TEST(GrowingLength, AnOddLengthsVariantIsRightAtAnAlignedOne) {
  for (const char* pattern : kAlignedPatterns) {
    const ProblemPtr aligned = AtLength(pattern, 136);
    const v1::LaunchPlan plan = *Catalog::Standard().Prepare(
        *aligned, TestDevice(), InferredBlueprint(*AtLength(pattern, 135)), false,
        Alignment::kIgnore);
    EXPECT_TRUE(Succeeded(Verifier(SharedTestbed()).CheckWhole(aligned, plan))) << pattern;
  }
}

TEST(GrowingLength, ASpareIsOneVariantAndRightAtAnyLength) {
  const Catalog& catalog = Catalog::Standard();
  std::vector<const char*> patterns = {"matmul bf16 3xNxN 3xNx64", "add f32 3xNxN NxN"};
  std::ranges::copy(kAlignedPatterns, std::back_inserter(patterns));
  for (const char* pattern : patterns) {
    std::set<std::string> variants;
    for (const int length : {7, 64, 130}) {
      const ProblemPtr problem = AtLength(pattern, length);
      const v1::LaunchPlan plan =
          *catalog.Prepare(*problem, TestDevice(), catalog.Spare(*problem, H100Info()).value(),
                           false, Alignment::kIgnore);
      EXPECT_TRUE(Succeeded(Verifier(SharedTestbed()).CheckWhole(problem, plan))) << pattern;
      EXPECT_FALSE(TestPlansFor(catalog, TestDevice(), *problem, plan, Alignment::kIgnore).empty())
          << pattern;
      variants.insert(plan.variant());
    }
    EXPECT_EQ(variants.size(), 1) << pattern;
  }
}

TEST(GrowingLength, AFarFasterKernelStillComesFirst) {
  const ProblemPtr deep = ProblemOf("matmul f32 16x1000000 1000000x16");
  EXPECT_EQ(SettingsOf(InferredBlueprint(*deep, CpuInfo(16, 32))).at("split_k"), 1);
}

}  // namespace
}  // namespace rooftune
