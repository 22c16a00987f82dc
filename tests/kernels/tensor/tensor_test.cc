// Layouts and dtypes. The end-to-end tests compare views with NumPy's.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "kernels/tensor/views.h"

namespace rooftune {
namespace {

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

TEST(LayoutTest, TextReadsBack) {
  for (const char* text : {"scalar", "8x512x64", "8x512x64.T", "512x128@130,1+4", "3x4@0,-1+3"}) {
    EXPECT_EQ(Layout::Parse(kF32, text)->Text(), text);
  }
}

TEST(LayoutTest, RefusesWhatOverflowsOrLeavesItsBuffer) {
  for (const char* text : {"-1x4", "4x", "4294967296x4294967296", "1x1x1x1x1x1x1x1x1", "4@-1",
                           "4@9223372036854775807", "4@1+9223372036854775807", "4@1+-1", "4x4@1"}) {
    EXPECT_FALSE(Layout::Parse(kF32, text).ok()) << text;
  }
  const Layout row = *Layout::Parse(kF32, "1x4");
  EXPECT_FALSE(Expand(row, Dims{kHuge, 4}).ok());
  EXPECT_FALSE(Reshape(row, Dims{kHuge, kHuge, -1}).ok());
}

TEST(LayoutTest, AlignedWidthHeedsStridesAndOffset) {
  EXPECT_EQ(Layout::Parse(kF32, "8x128")->AlignedWidth(1, 4), 4);
  EXPECT_EQ(Layout::Parse(kF32, "8x128@130,1")->AlignedWidth(1, 4), 2);
  EXPECT_EQ(Layout::Parse(kF32, "8x128@132,1+1")->AlignedWidth(1, 4), 1);
  EXPECT_EQ(Layout::Parse(kF32, "8x128")->AlignedWidth(0, 4), 1);
}

TEST(ViewsTest, NoSliceReachesOutsideItsBuffer) {
  const int64_t values[] = {-kHuge - 1, -kHuge, -7, -3, -1, 0, 1, 2, 5, 6, kHuge};
  std::mt19937 random(1);
  const auto any = [&] { return values[random() % std::size(values)]; };
  for (int chain = 0; chain < 2000; chain++) {
    Layout view = *Layout::Parse(kF32, "5x6");
    for (int step = 0; step < 3; step++) {
      const Subscript slices[] = {Slice{any(), any(), any()}, Slice{{}, {}, any()}};
      view = Index(view, slices).value_or(view);
      ASSERT_TRUE(Layout::FromProto(view.ToProto()).ok()) << view.Text();
      for (int64_t position = 0; position < view.elements(); position++) {
        ASSERT_GE(AddressOf(view, position), 0) << view.Text();
        ASSERT_LT(AddressOf(view, position), 30) << view.Text();
      }
    }
  }
}

TEST(DTypeTest, RoundsToNearestEvenAndWraps) {
  EXPECT_EQ(RoundTo(kF16, 2049), 2048);
  EXPECT_EQ(RoundTo(kF16, 2051), 2052);
  EXPECT_EQ(RoundTo(kF16, 65520), INFINITY);
  EXPECT_EQ(RoundTo(kF16, 0x1.8p-24), 0x1p-23);
  EXPECT_EQ(RoundTo(kBf16, 257), 256);
  EXPECT_TRUE(std::isnan(RoundTo(kBf16, NAN)));
  EXPECT_EQ(RoundTo(kI8, 200), -56);
  EXPECT_EQ(RoundTo(kU8, -1), 255);
  EXPECT_EQ(RoundTo(kBool, 0.5), 1);
}

}  // namespace
}  // namespace rooftune
