// The portable routines on a device. The tests named *Small* also run under Oclgrind.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <set>

#include "kernels/matmul/problem.h"
#include "kernels/tensor/arithmetic.h"
#include "server/testbed/verifier.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::AnyOf;
using ::testing::Each;
using ::testing::ElementsAre;

using Sizes = std::array<int64_t, 3>;  // m, k and n.

// One variant of a routine. Between them, a routine's variants pair each kind of dtype with the
// kinds of layout and batch, since each costs a compile.
struct Variant {
  const char* name;
  const char* blueprint;
  // Lends its dtypes, batch and kinds of layout to problems of other sizes.
  const char* example;
  // Those sizes keep the example's remainders by this, and with them its vector widths.
  int64_t modulus = 1;
  bool wide = false;
};

void PrintTo(const Variant& variant, std::ostream* out) { *out << variant.name; }

const Variant kVariants[] = {
    {"NaiveI64", "matmul_naive(group_size=64)", "matmul i64 2x1x8x8@200,0,-20,2+140 3x8x8.T", 1,
     true},
    {"DirectF32", "matmul_direct(group_size=64,item_m=4,item_n=2)", "matmul f32 5x8x8 5x8x8.T"},
    {"DirectBf16", "matmul_direct(group_size=128,item_m=1,item_n=4)",
     "matmul bf16 2x1x8x8.T 3x8x8@200,-20,2+140", 1, true},

    {"TiledF32",
     "matmul_tiled(item_m=8,item_n=8,threads_m=8,threads_n=16,"
     "tile_k=8,async_copy=0,split_percent=100)",
     "matmul f32 8x8 8x8", 4},
    {"TiledF32Unaligned",
     "matmul_tiled(item_m=4,item_n=8,threads_m=8,threads_n=8,"
     "tile_k=16,async_copy=0,split_percent=200)",
     "matmul f32 9x9.T 9x9.T", 2, true},
    {"TiledBf16",
     "matmul_tiled(item_m=4,item_n=4,threads_m=4,threads_n=8,"
     "tile_k=16,async_copy=0,split_percent=100)",
     "matmul bf16 2x8x8.T 2x8x8.T", 4},
    {"TiledF16ToF32",
     "matmul_tiled(item_m=8,item_n=4,threads_m=4,threads_n=16,"
     "tile_k=8,async_copy=0,split_percent=50)",
     "matmul f16 2x1x8x10 3x10x10 out=f32", 4},
    {"TiledF64",
     "matmul_tiled(item_m=4,item_n=4,threads_m=8,threads_n=8,"
     "tile_k=8,async_copy=0,split_percent=0)",
     "matmul f64 8x8@-12,1+84 8x8.T", 2},
    {"TiledI32",
     "matmul_tiled(item_m=4,item_n=4,threads_m=4,threads_n=32,"
     "tile_k=8,async_copy=0,split_percent=100)",
     "matmul i32 8x8@20,2 8x8@0,1+1", 2},
    {"TiledF8",
     "matmul_tiled(item_m=4,item_n=4,threads_m=4,threads_n=8,"
     "tile_k=16,async_copy=0,split_percent=100)",
     "matmul f8e5m2 8x8 8x10 out=bf16", 4},
    {"TiledAsyncF32",
     "matmul_tiled(item_m=8,item_n=8,threads_m=8,threads_n=16,"
     "tile_k=16,async_copy=1,split_percent=100)",
     "matmul f32 2x8x8 2x8x8", 4},
    {"TiledAsyncI64",
     "matmul_tiled(item_m=4,item_n=4,threads_m=8,threads_n=8,"
     "tile_k=8,async_copy=1,split_percent=100)",
     "matmul i64 9x9.T 8x9.T", 2},

    {"SkinnyF32",
     "matmul_skinny(rows=4,columns=4,depth=8,"
     "column_threads=4,group_size=128,share_narrow=1,groups_per_unit=0)",
     "matmul f32 4x8 8x8.T", 4},
    {"SkinnyF32Unaligned",
     "matmul_skinny(rows=8,columns=2,depth=4,"
     "column_threads=32,group_size=128,share_narrow=1,groups_per_unit=8)",
     "matmul f32 9x9 9x3", 2, true},
    {"SkinnyBf16Shared",
     "matmul_skinny(rows=16,columns=2,depth=4,column_threads=32,"
     "group_size=256,share_narrow=1,groups_per_unit=2)",
     "matmul bf16 8x4.T 8x8", 2},
    {"SkinnyBf16",
     "matmul_skinny(rows=1,columns=2,depth=16,"
     "column_threads=8,group_size=128,share_narrow=0,groups_per_unit=4)",
     "matmul bf16 2x2x8 2x8x8.T", 8},
    {"SkinnyF16",
     "matmul_skinny(rows=2,columns=8,depth=4,"
     "column_threads=16,group_size=128,share_narrow=0,groups_per_unit=0)",
     "matmul f16 2x1x8x2.T 3x8x8", 8},
    {"SkinnyF64",
     "matmul_skinny(rows=2,columns=2,depth=4,"
     "column_threads=8,group_size=128,share_narrow=1,groups_per_unit=8)",
     "matmul f64 8x4@-6,1+42 4x2", 2},
    {"SkinnyI64",
     "matmul_skinny(rows=4,columns=1,depth=4,"
     "column_threads=16,group_size=128,share_narrow=0,groups_per_unit=0)",
     "matmul i64 2x8@0,1 8x8@20,2", 2},

    {"SkinnyI8",
     "matmul_skinny(rows=2,columns=2,depth=16,"
     "column_threads=8,group_size=128,share_narrow=0,groups_per_unit=4)",
     "matmul i8 2x16 16x16.T", 16},

    {"PackedF8",
     "matmul_packed(tile_rows=4,tile_vectors=1,block_depth=128,"
     "block_kib=64,transposed=0,waves=1,split_k=0)",
     "matmul f8e5m2 8x8 8x8.T out=f16"},
    {"PackedI8",
     "matmul_packed(tile_rows=6,tile_vectors=2,block_depth=1024,"
     "block_kib=128,transposed=0,waves=1,split_k=0)",
     "matmul i8 8x8.T 8x8"},
    {"PackedF32",
     "matmul_packed(tile_rows=6,tile_vectors=4,block_depth=256,"
     "block_kib=512,transposed=0,waves=1,split_k=0)",
     "matmul f32 8x8 8x8"},
    {"PackedF32Transposed",
     "matmul_packed(tile_rows=12,tile_vectors=1,block_depth=128,"
     "block_kib=64,transposed=1,waves=2,split_k=1)",
     "matmul f32 2x8x8 2x8x8", 1, true},
    {"PackedF16",
     "matmul_packed(tile_rows=4,tile_vectors=2,block_depth=128,"
     "block_kib=64,transposed=0,waves=4,split_k=0)",
     "matmul f16 2x1x8x8.T 3x8x8.T"},
    {"PackedBf16ToF32",
     "matmul_packed(tile_rows=4,tile_vectors=3,block_depth=128,"
     "block_kib=128,transposed=1,waves=1,split_k=0)",
     "matmul bf16 8x8.T 8x8.T out=f32"},
    {"PackedF64",
     "matmul_packed(tile_rows=6,tile_vectors=2,block_depth=256,"
     "block_kib=64,transposed=0,waves=1,split_k=1)",
     "matmul f64 8x8@-20,2+140 8x8@20,2"},
    {"PackedI32",
     "matmul_packed(tile_rows=4,tile_vectors=1,block_depth=128,"
     "block_kib=64,transposed=0,waves=1,split_k=0)",
     "matmul i32 8x8@0,1 8x8@-9,1+63"},

    {"StreamedF32",
     "matmul_streamed(rows=4,streams=4,"
     "block_columns=256,split_k=0)",
     "matmul f32 4x8 8x8"},
    {"StreamedF32Dots",
     "matmul_streamed(rows=2,streams=3,"
     "block_columns=512,split_k=1)",
     "matmul f32 2x8x8 2x8x4", 1, true},
    {"StreamedBf16",
     "matmul_streamed(rows=2,streams=2,"
     "block_columns=256,split_k=1)",
     "matmul bf16 2x1x8x8.T 3x4x8.T"},
    {"StreamedF16Dots",
     "matmul_streamed(rows=1,streams=4,"
     "block_columns=256,split_k=0)",
     "matmul f16 4x8@20,2 8x8.T"},
    {"StreamedI8",
     "matmul_streamed(rows=2,streams=2,"
     "block_columns=256,split_k=0)",
     "matmul i8 4x8 8x8.T"},
    {"StreamedI64",
     "matmul_streamed(rows=1,streams=2,"
     "block_columns=1024,split_k=0)",
     "matmul i64 4x8 8x8@-9,1+63"},

    {"GeneralF32", "matmul_general(streamed=0)", "matmul f32 8x8 8x8"},
    {"GeneralF32Streamed", "matmul_general(streamed=1)", "matmul f32 2x8x8 2x8x8"},
    {"GeneralBf16Dots", "matmul_general(streamed=1)", "matmul bf16 2x1x8x8.T 3x8x8.T", 1, true},
    {"GeneralF64Streamed", "matmul_general(streamed=1)", "matmul f64 8x8@20,2 8x8@-9,1+63"},
    {"GeneralI8Dots", "matmul_general(streamed=1)", "matmul i8 8x8 8x8.T"},
};

std::vector<std::vector<HostValue>> OnesFor(const Problem& problem) {
  return {std::vector<HostValue>(problem.inputs()[0].elements(), 1),
          std::vector<HostValue>(problem.inputs()[1].elements(), 1)};
}

bool IsForTestDevice(const v1::Blueprint& blueprint) {
  if (std::set<std::string>{"matmul_packed", "matmul_streamed", "matmul_general"}.contains(
          blueprint.routine())) {
    return TestDevice().kind() != v1::DEVICE_KIND_GPU;
  }
  return SettingsOf(blueprint)["async_copy"] == 0 || TestDevice().compute_capability() >= 80;
}

// The narrow routines have other variants for n < m, so the example decides which is the longer.
ProblemPtr ProblemNear(const Variant& variant, const Sizes& sizes) {
  const ProblemPtr example = ProblemOf(variant.example);
  const auto resized = [&](int input, int64_t rows, int64_t columns) {
    Dims shape = example->inputs()[input].shape;
    shape.end()[-2] = CongruentSize(shape.end()[-2], rows, variant.modulus);
    shape.back() = CongruentSize(shape.back(), columns, variant.modulus);
    return example->inputs()[input].Resized(shape);
  };
  auto [m, k, n] = sizes;
  const Dims& output = example->outputs()[0].shape;
  if (output.back() < output.end()[-2]) std::swap(m, n);
  return *MatmulProblem::Create(resized(0, m, k), resized(1, k, n), example->ToProto().matmul());
}

class PortableMatmul : public ::testing::TestWithParam<Variant> {
 protected:
  static void ExpectComputes(std::initializer_list<Sizes> family) {
    const v1::Blueprint blueprint = BlueprintOf(GetParam().blueprint);
    if (!IsForTestDevice(blueprint)) GTEST_SKIP() << "it is for another kind of device";
    for (const Sizes& sizes : family) {
      EXPECT_TRUE(Computes(ProblemNear(GetParam(), sizes), blueprint, GetParam().wide));
    }
  }
};

TEST_P(PortableMatmul, SmallShape) { ExpectComputes({{3, 70, 19}}); }

TEST_P(PortableMatmul, SquaresAroundATile) {
  ExpectComputes(
      {{2, 3, 11}, {63, 63, 71}, {64, 64, 128}, {65, 65, 129}, {127, 129, 255}, {129, 127, 257}});
}

TEST_P(PortableMatmul, DeepShallowAndNarrowShapes) {
  ExpectComputes({{5, 9001, 19}, {37, 1100, 70}, {300, 2, 310}, {2, 90, 5003}, {17, 300, 1100}});
}

INSTANTIATE_TEST_SUITE_P(Forced, PortableMatmul, ::testing::ValuesIn(kVariants),
                         ::testing::PrintToStringParamName());

// The product of two tensors of ones. What their layouts skip is NaN.
std::vector<HostValue> ProductOfOnes(std::string_view text, const v1::Blueprint& blueprint) {
  const ProblemPtr problem = ProblemOf(text);
  return Compute(problem, blueprint, OnesFor(*problem))[0];
}

std::vector<HostValue> ProductOfOnes(std::string_view text) {
  return ProductOfOnes(text, InferredBlueprint(*ProblemOf(text)));
}

TEST(InferredMatmul, ServesOtherMembersOfItsBucket) {
  const v1::Blueprint vector = InferredBlueprint(*ProblemOf("matmul f32 1x64 64x256"));
  EXPECT_THAT(ProductOfOnes("matmul f32 1x48 48x256", vector), Each(48));
  const v1::Blueprint aligned = InferredBlueprint(*ProblemOf("matmul f32 512x128 128x8"));
  EXPECT_THAT(ProductOfOnes("matmul f32 512x128 128x7", aligned), Each(128));
  EXPECT_THAT(ProductOfOnes("matmul f32 512x128@130,1 128x8", aligned), Each(128));
}

TEST(InferredMatmul, ReadsNothingPastTheEnd) {
  EXPECT_THAT(ProductOfOnes("matmul f32 4096x104@128,1+128 104x208@256,1+256"), Each(104));
}

TEST(InferredMatmul, TakesABatchBeyondSixteenBits) {
  EXPECT_THAT(ProductOfOnes("matmul f32 70000x2x2 70000x2x2"), Each(2));
}

TEST(InferredMatmul, FitsASmallDevice) {
  const v1::Blueprint blueprint = InferredBlueprint(*ProblemOf("matmul f32 512x512 512x512"));
  EXPECT_NE(blueprint.routine(), "matmul_naive");
  EXPECT_THAT(ProductOfOnes("matmul f32 40x36 36x44", blueprint), Each(36));
}

TEST(InferredMatmul, TakesSmallVectors) {
  for (const char* text :
       {"matmul f32 70 70", "matmul f32 70 70x90", "matmul f32 90x70 70", "matmul f32 40x1 1x50"}) {
    EXPECT_TRUE(Computes(ProblemOf(text), InferredBlueprint(*ProblemOf(text))));
  }
}

TEST(InferredMatmul, HasTilesForAvx2AndAvx512) {
  if (TestDevice().kind() != v1::DEVICE_KIND_CPU) GTEST_SKIP() << "it is for CPUs";
  v1::DeviceInfo other = TestDevice();
  other.set_simd_bytes(other.simd_bytes() == 64 ? 32 : 64);
  for (const char* text : {"matmul f32 130x300 300x170", "matmul f32 2x300 170x300.T"}) {
    const v1::LaunchPlan plan = *Catalog::Standard().PrepareInferred(*ProblemOf(text), other);
    EXPECT_TRUE(Succeeded(Verifier(SharedTestbed()).VerifyVariant(ProblemOf(text), plan)));
  }
}

TEST(InferredMatmul, AccumulatesHalvesInF32) {
  EXPECT_THAT(ProductOfOnes("matmul f16 4096 4096"), ElementsAre(4096));
}

// Padding that repeated an element, or multiplied one with 0, would spread an infinity or make NaN
// of it.
TEST(EveryPortableMatmul, KeepsAnInfinityToItsRow) {
  for (const Variant& variant : kVariants) {
    const v1::Blueprint blueprint = BlueprintOf(variant.blueprint);
    const ProblemPtr problem = ProblemNear(variant, {5, 37, 19});
    const Layout& lhs = problem->inputs()[0];
    if (!IsForTestDevice(blueprint) || !IsFloat(lhs.dtype) || variant.wide) continue;
    SCOPED_TRACE(variant.name);
    std::vector<std::vector<HostValue>> inputs = OnesFor(*problem);
    inputs[0].back() = INFINITY;
    const std::vector<HostValue> output = Compute(problem, blueprint, inputs)[0];
    EXPECT_THAT(output, Each(AnyOf(lhs.shape.back(), INFINITY)));
    EXPECT_EQ(output.front(), lhs.shape.back());
    EXPECT_EQ(output.back(), INFINITY);
  }
}

TEST(EveryPortableMatmul, SmallProductOfNoTermsIsZero) {
  std::set<std::string> routines;
  for (const Variant& variant : kVariants) {
    const v1::Blueprint blueprint = BlueprintOf(variant.blueprint);
    if (!IsForTestDevice(blueprint) || !routines.insert(blueprint.routine()).second) continue;
    EXPECT_THAT(ProductOfOnes("matmul f32 4x0 0x8", blueprint), Each(0)) << blueprint.routine();
  }
  const v1::Blueprint streamed = BlueprintOf("matmul_general(streamed=1)");
  if (IsForTestDevice(streamed)) {
    EXPECT_THAT(ProductOfOnes("matmul f32 4x0 0x8", streamed), Each(0));
  }
}

}  // namespace
}  // namespace rooftune
