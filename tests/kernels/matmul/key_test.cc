#include "kernels/matmul/key.h"

#include <gmock/gmock.h>

#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::HasSubstr;

MatmulAutotuneKey KeyOfShapes(std::string_view lhs, std::string_view rhs) {
  return MatmulAutotuneKey::Of(*Layout::Parse(kF32, lhs), *Layout::Parse(kF32, rhs), kF32,
                               v1::PRECISION_STRICT);
}

TEST(MatmulKey, RoundAndNotBroadcast) {
  EXPECT_EQ(KeyOfShapes("4x512x512", "4x512x512").Text(),
            "matmul f32 f32 strict row row: m=512 k=512 n=512 batch=4 round=1 broadcast=0 "
            "lhs_aligned=1 rhs_aligned=1");
}

TEST(MatmulKey, AnchorsShapesThatNeedNotFit) {
  EXPECT_EQ(KeyOfShapes("2x3x511x512", "3x2x512x513").Text(),
            "matmul f32 f32 strict row row: m=512 k=512 n=1024 batch=8 round=0 broadcast=1 "
            "lhs_aligned=1 rhs_aligned=0");
}

TEST(MatmulKey, CapsTheBatch) {
  EXPECT_EQ(KeyOfShapes("128x512x511x512", "200x400x512x513").batch, 256);
}

TEST(MatmulKey, PadsTheShorterShapeWithOnes) {
  EXPECT_FALSE(KeyOfShapes("1x1x8x8", "8x8").broadcast);
  EXPECT_TRUE(KeyOfShapes("2x8x8", "8x8").broadcast);
}

TEST(MatmulKey, TellsLayoutsDTypesAndModesApart) {
  EXPECT_THAT(ProblemOf("matmul bf16 64x64.T 64x64@128,2 out=f32")->Key(),
              HasSubstr("matmul bf16 f32 strict col other:"));
  EXPECT_THAT(ProblemOf("matmul f32 64x64 64x64 precision=tf32")->Key(), HasSubstr(" tf32 "));
  EXPECT_THAT(ProblemOf("matmul f32 64x128@130,1 128x64")->Key(), HasSubstr("lhs_aligned=0"));
}

TEST(MatmulKey, NearbySizesShareABucket) {
  EXPECT_EQ(ProblemOf("matmul f32 600x512 512x512")->Key(),
            ProblemOf("matmul f32 700x512 512x512")->Key());
  EXPECT_EQ(ProblemOf("matmul f32 512 512x512")->Key(),
            ProblemOf("matmul f32 1x512 512x512")->Key());
}

}  // namespace
}  // namespace rooftune
