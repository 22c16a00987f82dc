// Which kernel runs on a GPU while a new length's own is compiling. No device.
#include "server/select/stand_ins.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/server/scripted.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

// A new daemon's selector for an H100, where a compile is only a verdict.
class GpuSelector {
 public:
  explicit GpuSelector(double noise = 1) {
    v1::Roofline roofline;
    (*roofline.mutable_peaks())["f32"] = 6.6e13 / noise;
    (*roofline.mutable_peaks())["bf16"] = 9.4e14 * noise;
    roofline.set_launch_seconds(3.8e-7 * noise);
    v1::Bandwidth& memory = *roofline.add_bandwidths();
    memory.set_working_set_bytes(1 << 30);
    memory.set_read_bytes_per_second(3.1e12 * noise);
    memory.set_copy_bytes_per_second(2.9e12 * noise);
    caches_->roofline.Improve(roofline);
  }

  Selection Best(const Problem& problem) { return selector_.Select(problem).value(); }

  // What a call that waits leaves behind.
  void Compile(const Problem& problem) {
    const Selection best = Best(problem);
    Verify(best.choice.plan());
    stand_ins_.Add(best.choice);
    if (const std::optional<Selection> spare = stand_ins_.Spare(problem))
      Verify(spare->choice.plan());
  }

  bool WaitsForACompile(const Problem& problem) {
    const Selection best = Best(problem);
    const auto is_new = [&](const v1::Program& program) {
      return !programs_.contains(program.hash());
    };
    return std::ranges::any_of(best.choice.plan().programs(), is_new) &&
           !stand_ins_.Find(problem, best, stand_ins_.Spare(problem));
  }

 private:
  void Verify(const v1::LaunchPlan& plan) {
    caches_->verdicts.Set(plan.variant(), absl::OkStatus());
    for (const v1::Program& program : plan.programs()) {
      programs_.insert(program.hash());
    }
  }

  std::set<std::string> programs_;
  TemporaryStore file_;
  std::unique_ptr<ResultStore> store_ = file_.Open();
  std::unique_ptr<DeviceCaches> caches_ =
      *DeviceCaches::Open(*store_, Catalog::Standard(), H100Info().identity());
  Planner planner_{Catalog::Standard(), H100Info(), caches_->roofline};
  KernelSelector selector_{"gpu0", planner_, caches_->records, caches_->verdicts};
  StandIns stand_ins_{planner_, selector_};
};

// A transformer's problems, with N for the length.
constexpr const char* kGrowingProblems[] = {
    "matmul f32 Nx3072 3072x768",
    "matmul bf16 Nx4096 4096x4096.T",
    "matmul bf16 Nx4096 4096x4096.T bits=4 group_size=128 scales=bf16",
    "matmul f32 Nx1024 4096x1024.T bits=8 group_size=128 scales=f32",
    "fusion f32 Nx768 768x3072 3072 v3=matmul(v0,v1) v4=add(v3,v2) return=v4",
    "fusion bf16 Nx4864 896x4864.T Nx896 v3=matmul(v0,v1) v4=add(v3,v2) return=v4",
    "matmul f32 12xNx64 12xNx64.T",
    "matmul bf16 12xNx64 12xNx64.T",
    "matmul bf16 12xNxN 12xNx64",
    "matmul bf16 12x1x64 12xNx64.T",
    "matmul f32 12x1xN 12xNx64",
    "attention f32 1x12xNx64 1x12xNx64 1x12xNx64 causal=true",
    "attention f32 1x12x1x64 1x12xNx64 1x12xNx64 1xN",
    "attention bf16 1x32xNx128 1x8xNx128 1x8xNx128 causal=true",
    "attention bf16 1x32x1x128 1x8xNx128 1x8xNx128",
    "attention bf16 1x14x1x64 1x2xNx64 1x2xNx64 1xN",
    "attention bf16 1x14xNx64 1x2xNx64 1x2xNx64 NxN",
    "fusion f32 12xNxN v1=max(v0,axis=2) v2=subtract(v0,v1) return=v2",
    "fusion bf16 12x1xN v1=max(v0,axis=2) v2=subtract(v0,v1) return=v2",
    "fusion bf16 Nx896 v1=mean(v0,axis=1) v2=subtract(v0,v1) return=v2",
    "add f32 12xNxN NxN",
    "copy f32 768xN.T",
    "copy f32 Nx768.T",
    "max f32 12xNxN axis=2",
    "sum f32 Nx768 axis=0",
    "argmax f32 Nx50257 axis=1",
    "topk f32 Nx32000 k=50",
    "cumulative_sum i64 1xN axis=1",
    "take f32 32000x1024 i64:N",
    "concat bf16 8xNx64 8x1x64 axis=1",
};

TEST(StandIns, OnlyTheFirstLengthWaitsForACompile) {
  for (const char* pattern : kGrowingProblems) {
    for (const int first : {5, 16, 301, 1024}) {
      GpuSelector gpu;
      gpu.Compile(*AtLength(pattern, first));
      std::vector<int> waiting;
      for (int length = first + 1; length < 2 * first + 130; length += 1 + (length - first) / 5) {
        if (gpu.WaitsForACompile(*AtLength(pattern, length))) waiting.push_back(length);
      }
      EXPECT_THAT(waiting, ::testing::IsEmpty()) << pattern << " from " << first;
    }
  }
}

TEST(StandIns, ALargeProblemWaitsForItsOwnKernel) {
  GpuSelector gpu;
  gpu.Compile(*ProblemOf("matmul bf16 2x8192 8192x8192.T"));
  EXPECT_TRUE(gpu.WaitsForACompile(*ProblemOf("matmul bf16 8192x8192 8192x8192.T")));
}

TEST(Planner, LikeDevicesGuessAlike) {
  GpuSelector one;
  GpuSelector other(/*noise=*/1.01);
  for (int length = 1; length < 100; length++) {
    const ProblemPtr problem = AtLength("matmul f32 Nx768 768x2304", length);
    EXPECT_EQ(one.Best(*problem).choice.kernel_id(), other.Best(*problem).choice.kernel_id());
  }
}

}  // namespace
}  // namespace rooftune
