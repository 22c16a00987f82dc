#include "kernels/runtime/runner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "kernels/runtime/devices.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::HasSubstr;

TEST(RunnerTest, RefusesWhatThePlanWasNotMadeFor) {
  const Context& context = SharedTestbed().context();
  Runner runner(context.get(), context.device(), SharedTestbed().queue().get());
  const ProblemPtr problem = ProblemOf("matmul f32 4x4 4x4");
  const v1::Blueprint naive = BlueprintOf("matmul_naive(group_size=1)");
  const Catalog& catalog = Catalog::Standard();
  EXPECT_THAT(runner.Load(*catalog.Prepare(*problem, A100Info(), naive)).status().ToString(),
              HasSubstr("the plan was made for"));

  const auto executable = *runner.Load(*catalog.Prepare(*problem, runner.device(), naive));
  const Buffer input = *context.Allocate(64);
  const Buffer output = *context.Allocate(64);
  const auto enqueue = [&](const Problem& asked, const Buffer& to) {
    return runner
        .Enqueue(*executable, asked, std::array{input.get(), input.get()}, std::array{to.get()})
        .ToString();
  };
  EXPECT_THAT(enqueue(*ProblemOf("matmul f32 4x4 4x4.T"), output), HasSubstr("not made for"));
  EXPECT_THAT(enqueue(*problem, *context.Allocate(60)), HasSubstr("needs 64 bytes, and has 60"));
  EXPECT_EQ(enqueue(*problem, output), "OK");
  EXPECT_TRUE(Succeeded(runner.Finish()));
}

TEST(RunnerTest, FinishReportsTheErrorWord) {
  const Context& context = SharedTestbed().context();
  const Queue& queue = SharedTestbed().queue();
  Runner runner(context.get(), context.device(), queue.get());
  const ProblemPtr problem = ProblemOf("take f32 4 i32:4");
  const auto executable =
      *runner.Load(*Catalog::Standard().PrepareInferred(*problem, runner.device()));
  const Buffer input = *context.Allocate(16);
  const Buffer output = *context.Allocate(16);
  ASSERT_TRUE(Succeeded(queue.Fill(input, 0, 16, std::byte{1})));  // Each index is far too large.
  ASSERT_TRUE(Succeeded(runner.Enqueue(*executable, *problem, std::array{input.get(), input.get()},
                                       std::array{output.get()})));
  EXPECT_FALSE(runner.Finish().ok());
}

TEST(DevicesTest, AmdBoardsWithOneInstructionSetAreDifferentModels) {
  EXPECT_EQ(ModelName("gfx1032", "AMD Radeon RX 6600 "), "AMD Radeon RX 6600 (gfx1032)");
  EXPECT_NE(ModelName("gfx1032", "AMD Radeon RX 6600"),
            ModelName("gfx1032", "AMD Radeon PRO W6600"));
  EXPECT_EQ(ModelName(" NVIDIA H200", ""), "NVIDIA H200");
}

TEST(ProgramsTest, RetargetsPtx) {
  EXPECT_EQ(
      RetargetPtx("// for sm_90\n.target sm_90, texmode_independent\n//sm_90a wgmma;\n", "sm_90a"),
      "// for sm_90\n.target sm_90a, texmode_independent\nwgmma;\n");
}

}  // namespace
}  // namespace rooftune
