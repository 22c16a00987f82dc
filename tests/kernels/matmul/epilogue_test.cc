// Matmuls with an epilogue. The tests named *Small* also run under Oclgrind.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/failure.h"
#include "kernels/core/random.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// `operands` are a dtype and three shapes: the two that are multiplied, and a bias.
std::string BiasGelu(const std::string& operands) {
  return absl::StrCat("fusion ", operands,
                      " v3=matmul(v0,v1) v4=add(v3,v2) v5=copy(v4,out=f32) v6=multiply(v5,0.7071)"
                      " v7=erf(v6) v8=add(v7,1) v9=multiply(v5,v8) v10=multiply(v9,0.5)"
                      " v11=copy(v10,out=",
                      operands.substr(0, operands.find(' ')), ") return=v11");
}

// The same with a fourth shape, that of a residual.
std::string BiasResidual(const std::string& operands, const std::string& options = "") {
  return absl::StrCat("fusion ", operands, " v4=matmul(v0,v1", options,
                      ") v5=add(v4,v2) v6=add(v5,v3) return=v6");
}

// The product comes last among the inputs, and is the second of three outputs of different sizes.
// The first shape is that of a bool mask, and the second that of an f64 scale.
std::string MixedOutputs(const std::string& operands) {
  return absl::StrCat("fusion ", operands,
                      " v4=matmul(v3,v2) v5=copy(v4,out=f64) v6=multiply(v5,v1)"
                      " v7=mask_where(v6,v0,-1) v8=greater(v4,0) return=v7,v4,v8");
}

TEST(FusedMatmulProblem, ReadsBackAndNamesItsParts) {
  const std::string text = BiasResidual("bf16 4x100x64 48x64.T 48 100x48");
  const ProblemPtr problem = ProblemOf(text);
  EXPECT_EQ(problem->Text(), text);
  EXPECT_EQ((*ProblemFromProto(problem->ToProto()))->Text(), text);
  EXPECT_EQ(problem->AnchorProblem()->Text(), "matmul bf16 4x100x64 48x64.T");
  EXPECT_EQ(problem->UnfusedProblems().back()->Text(), "add bf16 4x100x48 100x48");
  EXPECT_EQ(problem->cost().operations, problem->AnchorProblem()->cost().operations);
  EXPECT_EQ(problem->cost().bytes() - problem->AnchorProblem()->cost().bytes(), 2 * (48 + 4800));
}

TEST(FusedMatmulProblem, ItsKeyHoldsTheExpressionAndHowInputsBroadcast) {
  const auto key = [](const std::string& text) { return ProblemOf(text)->Key(); };
  const std::string residual = key(BiasResidual("f32 100x64 64x48 48 100x48"));
  EXPECT_THAT(residual, StartsWith("fusion matmul f32 f32 strict row row "));
  EXPECT_THAT(residual, HasSubstr(" rf: m=128 k=64 n=64"));
  EXPECT_EQ(residual, key(BiasResidual("f32 120x60 60x40 40 120x40")));
  EXPECT_NE(residual, key(BiasResidual("f32 100x64 64x48 48 100x1")));
  EXPECT_NE(residual, key(BiasGelu("f32 100x64 64x48 48")));
}

TEST(FusedMatmulProblem, RefusesWhatNoKernelComputes) {
  const std::pair<const char*, const char*> cases[] = {
      {"f32 4x4 4x4 v2=matmul(v0,v1) v3=matmul(v0,v1) v4=add(v2,v3) return=v4",
       "at most one matmul"},
      {"f32 4x4 4x4 v2=exp(v0) v3=matmul(v2,v1) return=v3", "two different inputs"},
      {"f32 4x4 v1=matmul(v0,v0) v2=exp(v1) return=v2", "two different inputs"},
      {"f32 4x4 4x4 v2=matmul(v0,v1) v3=sum(v2,axis=1) return=v3", "only with element-wise"},
      {"f32 4x4 4x4 2x4x4 v3=matmul(v0,v1) v4=add(v3,v2) return=v4", "2x4x4"},
      {"f32 4x4 5x4 v2=matmul(v0,v1) v3=exp(v2) return=v3", "cannot multiply"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(ParseProblem(absl::StrCat("fusion ", text)).status().ToString(),
                HasSubstr(message));
  }
  v1::DeviceInfo without_f64 = H100Info();
  without_f64.set_has_f64(false);
  const ProblemPtr through_f64 = ProblemOf(
      "fusion f32 4x4 4x4 v2=matmul(v0,v1) v3=copy(v2,out=f64) v4=less(v3,0.1) return=v4");
  EXPECT_EQ(FailureKindOf(Catalog::Standard().PrepareInferred(*through_f64, without_f64).status()),
            v1::FAILURE_KIND_UNAVAILABLE);
}

TEST(FusedMatmulProblem, GetsTheProductsRoutineAndTestShapesReachIt) {
  for (const std::string& text :
       {BiasGelu("bf16 16384x768 3072x768.T 3072"), BiasGelu("f32 1x4096 4096x4096.T 4096"),
        BiasGelu("f16 3001x768 768x50257 50257"), BiasResidual("f32 4096x512 512 1 4096"),
        BiasResidual("bf16 32x512x768 768x768.T 768 512x768"),
        BiasResidual("f32 128x65536 65536x128 128x1 128x128.T", ",precision=split"),
        std::string("fusion f32 999x512 512x512 v2=matmul(v0,v1) v3=add(v2,v0) return=v3")}) {
    const ProblemPtr problem = ProblemOf(text);
    for (const v1::DeviceInfo& device : {TestDevice(), H100Info(), A100Info()}) {
      EXPECT_TRUE(TestShapesReach(*problem, InferredBlueprint(*problem, device), device));
      const v1::Blueprint seed = InferredBlueprint(*problem->AnchorProblem(), device);
      EXPECT_EQ(InferredBlueprint(*problem, device).routine(), seed.routine()) << text;
    }
  }
  const ProblemPtr linear = ProblemOf(BiasResidual("bf16 16384x768 3072x768.T 3072 16384x3072"));
  EXPECT_EQ(Catalog::Standard().PrepareInferred(*linear, H100Info())->launches_size(), 1);
}

TEST(FusedMatmulProblem, TheReferenceNoticesAnIgnoredInput) {
  const ProblemPtr problem = ProblemOf(BiasResidual("f32 9x40 40x20 20 9x20"));
  const TestCase test = problem->MakeTestCase(Pattern::kExact, 1);
  const auto computed = [&](bool with_bias) {
    const auto at = [&](int input, int64_t i) {
      return LoadValue(kF32, test.inputs[input].data(), i);
    };
    std::vector<HostBuffer> outputs = {HostBuffer(problem->outputs()[0].buffer_bytes())};
    for (int64_t i = 0; i < 180; i++) {
      HostValue sum = at(3, i) + (with_bias ? at(2, i % 20) : 0);
      for (int64_t p = 0; p < 40; p++) {
        sum += at(0, i / 20 * 40 + p) * at(1, p * 20 + i % 20);
      }
      StoreValue(kF32, outputs[0].data(), i, sum);
    }
    return outputs;
  };
  EXPECT_TRUE(Succeeded(test.check(computed(true))));
  EXPECT_THAT(test.check(computed(false)).ToString(), HasSubstr("row 0, column 0"));
}

constexpr char kPacked[] =
    "matmul_packed(tile_rows=6,tile_vectors=2,block_depth=128,block_kib=64,transposed=0,waves=1,"
    "split_k=0)";
constexpr char kPackedTransposed[] =
    "matmul_packed(tile_rows=4,tile_vectors=1,block_depth=128,block_kib=64,transposed=1,waves=2,"
    "split_k=0)";
constexpr char kTiled[] =
    "matmul_tiled(item_m=8,item_n=4,threads_m=4,threads_n=8,tile_k=8,async_copy=0,"
    "split_percent=100)";
constexpr char kSkinny[] =
    "matmul_skinny(rows=2,columns=2,depth=4,column_threads=8,group_size=128,share_narrow=0,"
    "groups_per_unit=0)";
constexpr char kStreamed[] = "matmul_streamed(rows=2,streams=2,block_columns=256,split_k=0)";

struct EpilogueCase {
  const char* name;
  std::string blueprint;
  std::string problem;
  bool wide = false;
};

void PrintTo(const EpilogueCase& test, std::ostream* out) { *out << test.name; }

class EpilogueOnDevice : public ::testing::TestWithParam<EpilogueCase> {};

TEST_P(EpilogueOnDevice, ComputesSmallProblems) {
  const ProblemPtr problem = ProblemOf(GetParam().problem);
  const v1::Blueprint blueprint = BlueprintOf(GetParam().blueprint);
  const absl::Status prepared =
      Catalog::Standard().Prepare(*problem, TestDevice(), blueprint).status();
  if (FailureKindOf(prepared) == v1::FAILURE_KIND_UNAVAILABLE) GTEST_SKIP() << prepared;
  EXPECT_TRUE(Computes(problem, blueprint, GetParam().wide));
}

INSTANTIATE_TEST_SUITE_P(
    , EpilogueOnDevice,
    ::testing::Values(EpilogueCase{"Packed", kPacked, BiasGelu("f32 20x140 140x150 150")},
                      EpilogueCase{"General", "matmul_general(streamed=1)",
                                   BiasResidual("f32 13x1100 1100x45 45 13x45")},
                      EpilogueCase{"Tiled", kTiled, BiasResidual("f32 3x37x16 16x68 68 37x68")},
                      EpilogueCase{"Streamed", kStreamed,
                                   BiasResidual("f32 150x20 20x3 3 3x150.T")},
                      EpilogueCase{"Naive", "matmul_naive(group_size=64)",
                                   MixedOutputs("f32 bool:2x1x7 f64:5x1 9x7 2x5x9"), true}),
    ::testing::PrintToStringParamName());

INSTANTIATE_TEST_SUITE_P(
    Long, EpilogueOnDevice,
    ::testing::Values(
        EpilogueCase{"PackedTransposed", kPackedTransposed,
                     BiasResidual("f32 2x150x140 140x21 150x1 2x1x21@50,0,-2+41")},
        EpilogueCase{"PackedBf16", kPacked, BiasGelu("bf16 20x140 140x150 150")},
        EpilogueCase{"PackedMixed", kPacked, MixedOutputs("i32 bool:150 f64:scalar 9x150 5x9")},
        EpilogueCase{"PackedNoDepth", kPacked, BiasGelu("f32 20x0 0x150 150")},
        EpilogueCase{"TiledSplit", kTiled, BiasResidual("f32 20x4000 4000x24 24 20x24")},
        EpilogueCase{"TiledSplitUnaligned", kTiled, BiasResidual("f32 20x4000 4000x23 23+1 20x23"),
                     true},
        EpilogueCase{"TiledUnaligned", kTiled, BiasGelu("bf16 70x16 16x67 67")},
        EpilogueCase{"TiledMixed", kTiled, MixedOutputs("f32 bool:40x72 f64:72 8x72 40x8")},
        EpilogueCase{"Skinny", kSkinny, BiasGelu("bf16 2x3x70 50x70.T 50")},
        EpilogueCase{"SkinnyVector", kSkinny, BiasResidual("f32 2x50x70 70 50 2x50")},
        EpilogueCase{"StreamedVector", kStreamed, BiasGelu("f64 70 70x300 300")},
        EpilogueCase{"StreamedSplit",
                     "matmul_streamed(rows=2,streams=2,block_columns=256,split_k=1)",
                     BiasGelu("f32 3x700 700x200 200")},
        EpilogueCase{"Direct", "matmul_direct(group_size=64,item_m=2,item_n=2)",
                     "fusion i64 9x5x5 9x5x5 v2=matmul(v0,v1) v3=subtract(v2,v0) return=v3"}),
    ::testing::PrintToStringParamName());

// Runs the matmul with `blueprint`, and then each other node as a kernel of its own.
std::vector<HostValue> ComputeUnfused(const Problem& fused, const v1::Blueprint& blueprint,
                                      std::vector<std::vector<HostValue>> values) {
  const v1::Fusion fusion = fused.ToProto().fusion();
  const std::vector<ProblemPtr> parts = fused.UnfusedProblems();
  for (int node = 0; node < fusion.nodes_size(); node++) {
    std::vector<std::vector<HostValue>> operands;
    for (const int operand : fusion.nodes(node).operands()) {
      operands.push_back(values[operand]);
    }
    const bool multiplies = fusion.nodes(node).has_matmul();
    values.push_back(Compute(parts[node], multiplies ? blueprint : InferredBlueprint(*parts[node]),
                             operands)[0]);
  }
  return values.back();
}

void ExpectBitsOfSeparateKernels(const std::string& text, const v1::Blueprint& blueprint) {
  const ProblemPtr problem = ProblemOf(text);
  std::vector<std::vector<HostValue>> inputs;
  for (const Layout& layout : problem->inputs()) {
    std::vector<HostValue>& values = inputs.emplace_back(layout.elements());
    for (size_t i = 0; i < values.size(); i++) {
      values[i] = RandomReal(RandomBits(inputs.size(), i));
    }
  }
  EXPECT_TRUE(Compute(problem, blueprint, inputs)[0] == ComputeUnfused(*problem, blueprint, inputs))
      << BlueprintText(blueprint) << " on " << text;
}

TEST(Epilogue, GivesTheBitsOfSeparateKernels) {
  const std::string text = BiasResidual("bf16 40x72 72x48 48 40x48");
  ExpectBitsOfSeparateKernels(text, InferredBlueprint(*ProblemOf(text)));
}

class TensorCoreEpilogue : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (routine_.Infer(*ProblemOf("matmul bf16 512x512 512x512"), TestDevice()).empty()) {
      GTEST_SKIP() << TestDevice().identity().model() << " cannot run " << GetParam();
    }
  }

  // The routine's first guess, with those of `changes` that it has a parameter for.
  v1::Blueprint GuessWith(const Problem& problem, const Settings& changes) const {
    Settings settings = routine_.Infer(problem, TestDevice()).at(0).settings;
    for (const auto& [name, value] : changes) {
      if (settings.contains(name)) settings[name] = value;
    }
    return MakeBlueprint(routine_.name(), settings);
  }

  void ExpectVerifies(const std::string& text, const Settings& changes = {}) const {
    const ProblemPtr problem = ProblemOf(text);
    EXPECT_TRUE(Verifies(problem, GuessWith(*problem, changes)));
  }

  const Routine& routine_ = *Catalog::Standard().Find(GetParam());
};

// In matmul_wgmma these keep chunks in registers, only in local memory, and finish some early.
TEST_P(TensorCoreEpilogue, TakesEveryKindOfTile) {
  const std::string gelu = BiasGelu("bf16 4096x1024 4096x1024.T 4096");
  for (const auto& [tile_m, tile_n] : {std::pair(128, 256), {256, 128}, {192, 176}, {64, 32}}) {
    ExpectVerifies(gelu, {{"tile_m", tile_m}, {"tile_n", tile_n}});
  }
  ExpectVerifies(BiasResidual("f16 4096x1024 1024x4096 f32:4096 f32:4096x4096", ",out=f32"),
                 {{"tile_m", 128}, {"tile_n", 224}});
}

TEST_P(TensorCoreEpilogue, TakesTransposedTiles) {
  if (routine_.name() != "matmul_wgmma") GTEST_SKIP() << "its tiles are never transposed";
  for (const auto& [tile_m, tile_n] : {std::pair(128, 224), {256, 96}, {64, 16}}) {
    const Settings tile = {{"transposed", 1}, {"tile_m", tile_m}, {"tile_n", tile_n}};
    ExpectVerifies(BiasResidual("bf16 4096x1024 4096x1024.T 4096 4096x4096"), tile);
    ExpectVerifies(BiasResidual("f16 8x1001x64 8x64x1003 f32:1003 f32:8x1003x1001.T", ",out=f32"),
                   tile);
  }
}

TEST_P(TensorCoreEpilogue, TakesAnyViewsAndOutputs) {
  ExpectVerifies(BiasResidual("bf16 8x512x1024 1024x4096 512x1 512x4096"));
  ExpectVerifies(BiasResidual("f16 8x1001x64 8x64x1003 1003 8x1003x1001.T"));
  ExpectVerifies(MixedOutputs("bf16 bool:2048x2048 f64:2048 512x2048 2048x512"));
}

TEST_P(TensorCoreEpilogue, FollowsSplitKAndEveryPrecision) {
  ExpectVerifies(BiasGelu("bf16 64x8192 8192x512 512"), {{"split_k", 1}});
  ExpectVerifies(BiasGelu("bf16 64x8192 8192x511 511"), {{"split_k", 1}});
  ExpectVerifies(BiasResidual("f32 2048x512 512x2048 2048 2048x2048", ",precision=tf32"));
  ExpectVerifies(BiasResidual("f32 256x8192 8192x256 256 256x256", ",precision=split"));
}

TEST_P(TensorCoreEpilogue, SplitPrecisionRecomputesAnInfinityFirst) {
  const ProblemPtr problem =
      ProblemOf("fusion f32 2x1 1x1 v2=matmul(v0,v1,precision=split) v3=minimum(v2,7) return=v3");
  EXPECT_THAT(Compute(problem, GuessWith(*problem, {}), {{INFINITY, 3}, {2}})[0],
              ElementsAre(7, 6));
}

TEST_P(TensorCoreEpilogue, GivesTheBitsOfSeparateKernels) {
  const std::string text = BiasGelu("bf16 300x136 264x136.T 264");
  ExpectBitsOfSeparateKernels(text, GuessWith(*ProblemOf(text), {}));
}

INSTANTIATE_TEST_SUITE_P(, TensorCoreEpilogue, ::testing::Values("matmul_wgmma", "matmul_mma"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace rooftune
