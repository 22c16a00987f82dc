// The text forms that every operation shares.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "kernels/core/hash.h"
#include "kernels/core/key.h"
#include "kernels/probe/roofline.h"
#include "kernels/tensor/arithmetic.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::HasSubstr;

TEST(KeyTest, AnchorsInIntegers) {
  EXPECT_EQ(Anchor(0), 1);
  EXPECT_EQ(Anchor(512), 512);
  EXPECT_EQ(Anchor(513), 1024);
  EXPECT_EQ(Anchor((int64_t{1} << 53) + 1), int64_t{1} << 54);
  EXPECT_EQ(Anchor(300, 256), 256);
}

TEST(KeyTest, DistanceCountsDoublingsAndFlags) {
  const std::string key = KeyText("sum k=3", {{"n", 512}, {"round", 1}});
  EXPECT_EQ(KeyFamily(key), "sum k=3:");
  EXPECT_EQ(KeyDistance(PositionOf(key), PositionOf("sum k=3: n=64 round=0")), 4);
}

TEST(BlueprintTest, HasOneText) {
  EXPECT_EQ(BlueprintText(*ParseBlueprint(" tiled( n = 2 , m=-1 )")), "tiled(m=-1,n=2)");
  for (const char* bad : {"", "(a=1)", "tiled(a=1", "tiled(a)", "tiled(a=1,a=2)", "t(a=1e99)"}) {
    EXPECT_FALSE(ParseBlueprint(bad).ok()) << bad;
  }
}

TEST(HashTest, KeepsPartsApart) { EXPECT_NE(HashOf({"ab", "c"}), HashOf({"a", "bc"})); }

TEST(WorkloadTest, ReadsAFileAsPeopleSaveIt) {
  const std::vector<WorkloadLine> lines = ParseWorkload(
      "\xef\xbb\xbf# A comment\r\n\r\n  MatMul\tfloat32  2X3 4x3.t # why\r\nsum f33 4\r\n");
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[0].number, 3);
  EXPECT_EQ((*lines[0].problem)->Text(), "matmul f32 2x3 4x3.T");
  EXPECT_EQ(lines[1].number, 4);
  EXPECT_THAT(lines[1].problem.status().ToString(), HasSubstr("f33"));
}

TEST(RooflineTest, TheLargerTermBindsAndAnUnknownOneDrops) {
  v1::Roofline roofline;
  roofline.set_launch_seconds(1);
  v1::Bandwidth& bandwidth = *roofline.add_bandwidths();
  bandwidth.set_read_bytes_per_second(10);
  bandwidth.set_copy_bytes_per_second(5);
  const Cost cost{.operations = 100, .arithmetic = "f32", .bytes_read = 30, .bytes_written = 10};
  EXPECT_EQ(BoundOf(cost, roofline).seconds(), 1 + 20 / 5 + 20 / 10);
  EXPECT_EQ(BoundOf(cost, roofline).roof(), v1::ROOF_MEMORY);
  (*roofline.mutable_peaks())["f32"] = 10;
  EXPECT_EQ(BoundOf(cost, roofline).seconds(), 1 + 100 / 10);
  EXPECT_EQ(BoundOf(cost, roofline).roof(), v1::ROOF_ARITHMETIC);
}

TEST(RooflineTest, TheBestProbeStands) {
  v1::Roofline best;
  for (const double rate : {2.0, 3.0, 1.0}) {
    v1::Roofline seen;
    (*seen.mutable_peaks())["f32"] = rate;
    seen.set_launch_seconds(1 / rate);
    seen.add_bandwidths()->set_read_bytes_per_second(rate);
    MergeRoofline(seen, best);
  }
  EXPECT_EQ(best.peaks().at("f32"), 3);
  EXPECT_EQ(best.launch_seconds(), 1 / 3.0);
  ASSERT_EQ(best.bandwidths_size(), 1);
  EXPECT_EQ(best.bandwidths(0).read_bytes_per_second(), 3);
}

}  // namespace
}  // namespace rooftune
