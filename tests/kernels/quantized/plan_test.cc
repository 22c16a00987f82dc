// Problems with quantized weights, and their plans for devices that are not at hand.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "tests/support/kernel_harness.h"
#include "tests/support/ptx_fixture.h"

namespace rooftune {
namespace {

using ::testing::HasSubstr;

constexpr char kFusedLayer[] =
    "fusion bf16 2048x4096 u8:128x69632 4096 "
    "v3=matmul(v0,v1,weights=4096x4096,bits=4,group_size=128,scales=bf16) v4=add(v3,v2) return=v4";

TEST(QuantizedProblem, TextReadsBack) {
  for (const char* text :
       {"matmul bf16 1x200 37x200.T bits=4 group_size=128 scales=bf16",
        "matmul f16 2x3x64 8x64.T bits=8 group_size=0 scales=f32 out=f32", kFusedLayer,
        "quantize u8 3x288 bits=4 group_size=32 scales=f32 source=q4_k",
        "dequantize u8 2x4608 weights=35x200 bits=4 group_size=128 scales=f32 out=f16"}) {
    EXPECT_EQ(ProblemOf(text)->Text(), text);
    EXPECT_EQ(ProblemFromProto(ProblemOf(text)->ToProto()).value()->Text(), text);
  }
}

TEST(QuantizedProblem, HasAKeyAndACostOfItsOwn) {
  const ProblemPtr problem = ProblemOf("matmul bf16 2x3x4096 1000x4096.T bits=4");
  EXPECT_EQ(problem->Key(), "quantized_matmul bf16 bf16 q4 g128 bf16: m=8 k=4096 n=1024");
  EXPECT_EQ(problem->cost().bytes_read, 6 * 4096 * 2 + 1024 * (4096 / 2 + 32 * 4));
}

TEST(QuantizedProblem, NamesWhatIsWrong) {
  for (const auto& [text, cause] : {
           std::pair("matmul f32 1x64 8x64.T bits=3", "4 or 8 bits, not 3"),
           {"matmul f32 1x64 8x64.T bits=4 group_size=24", "a multiple of 16 up to 16384, not 24"},
           {"matmul f32 1x64 8x64.T bits=4 scales=f64", "f32, f16 or bf16, not f64"},
           {"matmul i32 1x64 8x64.T bits=4 scales=f32", "multiply f32, f16 or bf16, not i32"},
           {"matmul f32 1x65 8x64.T bits=4", "the left has 65 columns and the right has 64 rows"},
           {"matmul f32 1x64 2x8x64.T bits=4", "a matrix, not"},
           {"matmul f32 1x64 8x64.T bits=4 precision=tf32", "not for quantized weights"},
           {"matmul f32 1x0 8x0.T bits=4", "at least one row and one column"},
           {"dequantize u8 2x100 weights=35x200 bits=4", "is u8 2x4608, as quantize makes it"},
           {"quantize i32 4x64 bits=4", "takes f32 4x64, not i32 4x64"},
           {"quantize u8 4x64 f32:4x2 f32:4x2 bits=4 source=codes", "f32 4x1, f32 4x1, not"},
           {"quantize u8 3x145 bits=4 group_size=32 source=q4_k", "takes u8 3x144, not u8 3x145"},
           {"quantize u8 3x144 bits=8 group_size=32 source=q4_k", "Q4_K needs"},
           {"quantize u8 3x144 bits=4 source=q5_k", "not \"q5_k\""},
       }) {
    EXPECT_THAT(std::string(ParseProblem(text).status().message()), HasSubstr(cause)) << text;
  }
}

TEST(QuantizedPlan, PlainRoutinesRefuseIt) {
  const ProblemPtr problem = ProblemOf("matmul f32 1x64 8x64.T bits=4");
  const auto plan = Catalog::Standard().Prepare(*problem, TestDevice(),
                                                BlueprintOf("matmul_naive(group_size=64)"));
  EXPECT_THAT(std::string(plan.status().message()), HasSubstr("cannot compute"));
}

TEST(QuantizedPlan, TestShapesReachEveryGuess) {
  for (const v1::DeviceInfo& device : {TestDevice(), H100Info(), A100Info()}) {
    for (const char* text :
         {"matmul bf16 1x8192 28672x8192.T bits=4", "matmul f16 64x4099 4097x4099.T bits=8",
          "matmul f32 3x7x576@576,2000,1 576x576.T bits=4 group_size=4096", kFusedLayer}) {
      const ProblemPtr problem = ProblemOf(text);
      const std::vector<v1::Blueprint> guesses = Catalog::Standard().Infer(*problem, device);
      EXPECT_FALSE(guesses.empty()) << text;
      for (const v1::Blueprint& guess : guesses) {
        EXPECT_TRUE(TestShapesReach(*problem, guess, device));
      }
    }
  }
}

TEST(QuantizedPlan, GuessesTensorCoresForHalves) {
  const auto routine = [](const char* text, const v1::DeviceInfo& device) {
    return InferredBlueprint(*ProblemOf(text), device).routine();
  };
  EXPECT_EQ(routine("matmul bf16 2048x8192 28672x8192.T bits=4", H100Info()), "quantized_wgmma");
  EXPECT_EQ(routine("matmul bf16 16x8192 28672x8192.T bits=4", A100Info()), "quantized_mma");
  EXPECT_EQ(routine("matmul f32 16x8192 28672x8192.T bits=4", H100Info()), "quantized_tiled");
}

TEST(QuantizedPlan, WgmmaCopiesOnlyActivationsThatAreNotOneMatrix) {
  const auto launches = [](const std::string& lhs) {
    const ProblemPtr problem = ProblemOf("matmul bf16 " + lhs + " 512x256.T bits=4");
    const v1::Blueprint blueprint =
        BlueprintOf("quantized_wgmma(rows=64,warps_n=4,warps_k=1,stages=4,split_k=0)");
    return Catalog::Standard().Prepare(*problem, H100Info(), blueprint).value().launches_size();
  };
  EXPECT_EQ(launches("3x40x256"), 1);
  EXPECT_EQ(launches("3x40x256@12288,256,1"), 2);
}

using QuantizedPtx = PtxFixture;

TEST_F(QuantizedPtx, Assembles) {
  ExpectAssembles("quantized_mma", A100Info(), "matmul bf16 1x8192 28672x8192.T bits=4");
  ExpectAssembles("quantized_mma", H100Info(),
                  "matmul f16 64x8192 28672x8192.T bits=8 group_size=16");
  ExpectAssembles("quantized_wgmma", H100Info(),
                  "matmul f16 16x8192 8192x8192.T bits=4 scales=f32");
  ExpectAssembles("quantized_wgmma", H100Info(), kFusedLayer);
  ExpectAssembles("quantized_tiled", H100Info(), "matmul f32 16x8192 8192x8192.T bits=4");
}

}  // namespace
}  // namespace rooftune
