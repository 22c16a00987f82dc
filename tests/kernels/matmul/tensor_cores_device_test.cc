// Runs the tensor cores' routines. Skipped unless ROOFTUNE_TEST_DEVICE selects a GPU that has them.
#include <gtest/gtest.h>

#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/core/random.h"
#include "server/testbed/verifier.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

struct Arithmetic {
  const char* name;
  const char* dtype;
  const char* options;
};

constexpr Arithmetic kArithmetics[] = {
    {"bf16", "bf16", ""},
    {"f16", "f16", ""},
    {"bf16_to_f32", "bf16", "out=f32"},
    {"tf32", "f32", "precision=tf32"},
    {"split", "f32", "precision=split"},
    {"f64", "f64", ""},
    {"f8e4m3", "f8e4m3", "out=bf16"},
    {"f8e5m2", "f8e5m2", ""},
    {"i8", "i8", ""},
};

class TensorCoresOnDevice : public ::testing::TestWithParam<std::tuple<std::string, Arithmetic>> {
 protected:
  void SetUp() override {
    if (routine_.Infer(*ProblemWith("512x512 512x512"), TestDevice()).empty()) {
      GTEST_SKIP() << TestDevice().identity().model() << " has no tensor cores for this";
    }
  }

  static ProblemPtr ProblemWith(const std::string& operands) {
    const Arithmetic& arithmetic = std::get<1>(GetParam());
    return ProblemOf(
        absl::StrFormat("matmul %s %s %s", arithmetic.dtype, operands, arithmetic.options));
  }

  // The guess for a large product, so that one test's problems share a few programs.
  v1::Blueprint Typical(Settings changes = {}) const {
    changes.merge(routine_.Infer(*ProblemWith("4096x4096 4096x4096"), TestDevice()).at(0).settings);
    return MakeBlueprint(routine_.name(), changes);
  }

  void ExpectComputes(const std::vector<std::string>& all_operands, const Settings& changes = {}) {
    for (const std::string& operands : all_operands) {
      EXPECT_TRUE(Computes(ProblemWith(operands), Typical(changes)));
    }
  }

  const Routine& routine_ = *Catalog::Standard().Find(std::get<0>(GetParam()));
};

TEST_P(TensorCoresOnDevice, FourLayouts) {
  ExpectComputes(
      {"264x328 328x520", "264x328 520x328.T", "328x264.T 328x520", "328x264.T 520x328.T"});
}

TEST_P(TensorCoresOnDevice, ShapeFamilies) {
  ExpectComputes({"255x255 255x255", "256x256 256x256", "257x257 257x257", "1x1 1x1", "300x1 1x300",
                  "8x20000 20000x8", "520 520x1032", "1032x520 520", "520 520", "4104x72 72x2312"});
}

TEST_P(TensorCoresOnDevice, SlicesOfNanAndOtherViews) {
  ExpectComputes({"301x99@128,1+8 99x203@256,1+16", "301x99@1,304+8 99x203@1,104",
                  "136x72@72,1+1 72x136@408,3", "136x72@-72,1+9720 72x136@136,-1+135",
                  "136x72@0,1 72x136@0,1", "136x72@1,0 72x136@0,0"});
}

TEST_P(TensorCoresOnDevice, BatchesAndBroadcasts) {
  ExpectComputes({"5x136x72 5x72x264", "136x72 5x72x264", "5x136x72 72x264", "3x1x40x72 1x4x72x24",
                  "3x1x41x73 1x4x73x25", "70000x2x2 70000x2x2",
                  "4x40x64@64,256,1 4x64x40@-2560,40,1+7680"});
}

TEST_P(TensorCoresOnDevice, SplitDepth) {
  ExpectComputes({"72x9000 9000x136", "3x33x4099 3x4099x35", "8x8 8x8"}, {{"split_k", 1}});
}

TEST_P(TensorCoresOnDevice, TeamsShareTheDepth) {
  if (routine_.name() != "matmul_mma") GTEST_SKIP() << "it has no teams";
  for (const int split_k : {0, 1}) {
    ExpectComputes({"72x2056 2056x136", "2056x72.T 136x2056.T", "3x33x263 3x263x35", "8x8 8x8"},
                   {{"warp_m", 16},
                    {"warp_n", 16},
                    {"warps_m", 1},
                    {"warps_n", 2},
                    {"warps_k", 4},
                    {"slices", 4},
                    {"stages", 2},
                    {"split_k", split_k}});
  }
}

TEST_P(TensorCoresOnDevice, TransposedTiles) {
  if (routine_.name() != "matmul_wgmma") GTEST_SKIP() << "its tiles are never transposed";
  for (const auto& [tile_m, tile_n, split_k] : {std::tuple(256, 96, 0), {64, 80, 1}}) {
    ExpectComputes(
        {"264x328 328x520", "1128x264.T 520x1128.T", "3x33x263 3x263x35", "8x8 8x8",
         "4104x72 72x2312"},
        {{"transposed", 1}, {"tile_m", tile_m}, {"tile_n", tile_n}, {"split_k", split_k}});
  }
}

// Hopper takes 8-bit floats three steps at a time, and a step is 128 of them.
TEST_P(TensorCoresOnDevice, EveryCountOfStepsInManyTiles) {
  for (const int k : {128, 256, 384, 512, 640, 2208}) {
    ExpectComputes({absl::StrFormat("2304x%d 2304x%d.T", k, k)});
  }
}

TEST_P(TensorCoresOnDevice, TallTilesWithF32Results) {
  Settings tall = {{"tile_m", 256}, {"tile_n", 64}, {"split_k", 1}};
  if (routine_.name() == "matmul_mma") tall = {{"warps_m", 4}, {"warps_n", 1}, {"split_k", 1}};
  ExpectComputes({"528x160 288x160.T"}, tall);
}

TEST_P(TensorCoresOnDevice, WideAddressing) {
  EXPECT_TRUE(Computes(ProblemWith("3x263x147 3x147x281"), Typical(), /*force_wide=*/true));
}

TEST_P(TensorCoresOnDevice, PlansForAmpere) {
  const auto guesses = routine_.Infer(*ProblemWith("4096x4096 4096x4096"), A100Info());
  if (guesses.empty()) GTEST_SKIP() << "Ampere cannot run it";
  const ProblemPtr problem = ProblemWith("264x328 328x520");
  v1::LaunchPlan plan =
      routine_.Prepare(*problem, A100Info(), MakeBlueprint(routine_.name(), guesses[0].settings))
          .value();
  *plan.mutable_device() = TestDevice().identity();
  EXPECT_TRUE(Succeeded(Verifier(SharedTestbed()).CheckWhole(problem, plan)));
}

TEST_P(TensorCoresOnDevice, RandomBlueprintsVerify) {
  uint64_t seed = RandomBits(std::hash<std::string>()(std::get<1>(GetParam()).name), 0);
  for (const char* operands :
       {"1024x1024 1024x1024", "1024x1024.T 1024x1024.T", "4x1000x1001 4x1001x1003"}) {
    const ProblemPtr problem = ProblemWith(operands);
    for (int verified = 0; verified < 3;) {
      Settings settings;
      for (const auto& [name, values] : routine_.parameters()) {
        settings[name] = values[RandomBits(seed++, 0) % values.size()];
      }
      const v1::Blueprint blueprint = MakeBlueprint(routine_.name(), settings);
      if (!routine_.Prepare(*problem, TestDevice(), blueprint).ok()) continue;
      EXPECT_TRUE(Verifies(problem, blueprint));
      verified++;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, TensorCoresOnDevice,
                         ::testing::Combine(::testing::Values("matmul_wgmma", "matmul_mma"),
                                            ::testing::ValuesIn(kArithmetics)),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::get<1>(test.param).name;
                         });

}  // namespace
}  // namespace rooftune
