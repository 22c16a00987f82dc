// Runs the products with quantized weights. Those for tensor cores need ROOFTUNE_TEST_DEVICE=gpu.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <initializer_list>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/core/weight_format.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::ElementsAre;

struct Shape {
  int m;
  int k;
  int n;
};

// Between them, a routine's variants pair each dtype with each kind of format.
struct Variant {
  const char* name;
  const char* blueprint;
  const char* dtype;
  const char* options;
  bool wide = false;
};

void PrintTo(const Variant& variant, std::ostream* out) { *out << variant.name; }

const Variant kVariants[] = {
    {"SimdOneRow", "quantized_simd(rows=1,vectors=2,chunk_kib=16,tiles=4)", "f32", "bits=4"},
    {"SimdBf16", "quantized_simd(rows=4,vectors=2,chunk_kib=16,tiles=8)", "bf16",
     "bits=4 group_size=48 scales=f16", true},
    {"SimdWholeRows", "quantized_simd(rows=3,vectors=1,chunk_kib=16,tiles=32)", "f16",
     "bits=8 group_size=0 scales=bf16 out=f32"},
    {"TiledOneRow", "quantized_tiled(rows=1,column_threads=8,group_size=64,split_k=4)", "bf16",
     "bits=4"},
    {"TiledF32", "quantized_tiled(rows=4,column_threads=16,group_size=32,split_k=0)", "f32",
     "bits=8 group_size=16", true},
    {"TiledWholeRows", "quantized_tiled(rows=2,column_threads=32,group_size=32,split_k=0)", "f16",
     "bits=4 group_size=0 scales=f32"},
    {"MmaOneRow", "quantized_mma(rows=8,warps_n=1,warps_k=4,stages=4,split_k=0)", "bf16", "bits=4"},
    {"MmaF16", "quantized_mma(rows=16,warps_n=7,warps_k=2,stages=3,split_k=2)", "f16",
     "bits=8 group_size=16", true},
    {"MmaF32Scales", "quantized_mma(rows=64,warps_n=4,warps_k=1,stages=3,split_k=0)", "bf16",
     "bits=4 group_size=32 scales=f32 out=f32"},
    {"WgmmaTall", "quantized_wgmma(rows=192,warps_n=8,warps_k=1,stages=6,split_k=0)", "bf16",
     "bits=4"},
    {"WgmmaTeams", "quantized_wgmma(rows=16,warps_n=4,warps_k=2,stages=3,split_k=2)", "f16",
     "bits=4 group_size=48", true},
    {"WgmmaWholeRows", "quantized_wgmma(rows=64,warps_n=4,warps_k=1,stages=4,split_k=0)", "bf16",
     "bits=8 group_size=0"},
};

class QuantizedMatmul : public ::testing::TestWithParam<Variant> {
 protected:
  void SetUp() override {
    const absl::Status status = Catalog::Standard()
                                    .Prepare(*Product("8x64", {8, 64, 8}), TestDevice(), blueprint_)
                                    .status();
    if (FailureKindOf(status) == v1::FAILURE_KIND_UNAVAILABLE) GTEST_SKIP() << status.message();
  }

  static ProblemPtr Product(const std::string& lhs, const Shape& shape) {
    return ProblemOf(absl::StrFormat("matmul %s %s %dx%d.T %s", GetParam().dtype, lhs, shape.n,
                                     shape.k, GetParam().options));
  }

  void ExpectComputes(std::initializer_list<Shape> shapes) const {
    for (const Shape& shape : shapes) {
      const ProblemPtr problem = Product(absl::StrFormat("%dx%d", shape.m, shape.k), shape);
      EXPECT_TRUE(Computes(problem, blueprint_, GetParam().wide));
    }
  }

  // Multiplies weights of 1 with three rows that each have one value, in their last column.
  std::vector<HostValue> SumsOfRows(const std::array<HostValue, 3>& values) const {
    constexpr size_t kDepth = 37;
    const ProblemPtr problem = Product("3x37", {3, kDepth, 1});
    const WeightFormat format = *WeightFormat::FromProto(problem->ToProto().matmul().weights());
    const QuantizedRow ones = {std::vector<uint8_t>(kDepth, 2),
                               std::vector<HostValue>(format.groups(), 1),
                               std::vector<HostValue>(format.groups(), -1)};
    std::vector<HostValue> lhs;
    for (const HostValue value : values) {
      lhs.resize(lhs.size() + kDepth);
      lhs.back() = value;
    }
    std::vector<HostValue> tensor;
    for (const std::byte byte : format.Pack({&ones, 1}, std::vector<uint8_t>{0})) {
      tensor.push_back(static_cast<int>(byte));
    }
    return Compute(problem, blueprint_, {lhs, tensor})[0];
  }

  const v1::Blueprint blueprint_ = BlueprintOf(GetParam().blueprint);
};

TEST_P(QuantizedMatmul, SmallShape) { ExpectComputes({{3, 200, 37}}); }

TEST_P(QuantizedMatmul, ShapesAroundATile) {
  ExpectComputes({{1, 1, 1}, {2, 63, 31}, {16, 64, 32}, {17, 65, 33}, {131, 257, 290}});
}

TEST_P(QuantizedMatmul, DeepAndWideShapes) { ExpectComputes({{5, 9001, 19}, {2, 90, 5003}}); }

TEST_P(QuantizedMatmul, ViewsOfTheActivations) {
  for (const char* lhs : {"136", "136x5.T", "5x136@-300,2+1200", "5x136@0,1", "5x136@1,0"}) {
    EXPECT_TRUE(Computes(Product(lhs, {5, 136, 40}), blueprint_, GetParam().wide));
  }
}

TEST_P(QuantizedMatmul, KeepsAnInfinityToItsRow) {
  EXPECT_THAT(SumsOfRows({1, 2, INFINITY}), ElementsAre(1, 2, INFINITY));
}

TEST_P(QuantizedMatmul, TakesTheEndsOfTheRange) {
  if (GetParam().dtype == std::string("f16")) GTEST_SKIP() << "f16 is far from f32's limits";
  EXPECT_THAT(SumsOfRows({0x1.fep126, 0x1.fep-120, 0}), ElementsAre(0x1.fep126, 0x1.fep-120, 0));
}

using LongQuantizedMatmul = QuantizedMatmul;

TEST_P(LongQuantizedMatmul, BatchesAndEpilogues) {
  for (const char* lhs : {"2x3x5x72@72,1000,144,1", "3x5x72@0,72,1", "2x3x1x72@72,1000,0,1"}) {
    EXPECT_TRUE(Computes(Product(lhs, {5, 72, 40}), blueprint_));
  }
  for (const int n : {64, 37}) {
    v1::Problem fused = Product("19x200", {19, 200, n})->ToProto();
    const v1::Matmul matmul = fused.matmul();
    const Layout product = (*ProblemFromProto(fused))->outputs()[0];
    *fused.add_inputs() = product.ToProto();
    v1::Fusion& fusion = *fused.mutable_fusion();
    *fusion.add_nodes()->mutable_matmul() = matmul;
    fusion.add_nodes()->mutable_elementwise()->set_function(v1::FUNCTION_ADD);
    for (const int operand : {0, 1, 2, 3}) {
      fusion.mutable_nodes(operand / 2)->add_operands(operand);
    }
    fusion.add_outputs(4);
    EXPECT_TRUE(Computes(*ProblemFromProto(fused), blueprint_));
  }
}

INSTANTIATE_TEST_SUITE_P(Forced, QuantizedMatmul, ::testing::ValuesIn(kVariants),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Forced, LongQuantizedMatmul, ::testing::ValuesIn(kVariants),
                         ::testing::PrintToStringParamName());

TEST(QuantizedEpilogue, SmallLayerWithBiasAndActivation) {
  const ProblemPtr problem = ProblemOf(
      "fusion bf16 2x3x72@72,300,1 u8:2x2432 37 "
      "v3=matmul(v0,v1,weights=37x72,bits=4,group_size=32,scales=bf16) v4=add(v3,v2) v5=tanh(v4) "
      "return=v5");
  EXPECT_TRUE(Computes(problem, InferredBlueprint(*problem)));
  EXPECT_TRUE(Computes(
      problem, BlueprintOf("quantized_tiled(rows=2,column_threads=8,group_size=32,split_k=0)")));
}

}  // namespace
}  // namespace rooftune
