// Our side of CUDA's driver API, against a stand-in for the library.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/failure.h"
#include "kernels/core/plan_builder.h"
#include "kernels/matmul/tma.h"
#include "kernels/runtime/cuda_driver.h"
#include "kernels/runtime/launch_sequence.h"
#include "kernels/runtime/ptx.h"
#include "tests/support/cuda_stand_in/stand_in.h"

namespace rooftune {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Not;

constexpr char kOpenClPtx[] = R"(
.target sm_90, texmode_independent
.entry add(
	.param .u64 .ptr .global .align 4 add_param_0,
	.param .u32 add_param_1
)
{
	mov.b32 %r1, %envreg3;
	mov.b32 %r2, %envreg6;
	ld.global.nc.u32 %r3, [%rd1];
}
.entry add_mapped(
	.param .u64 add_mapped_param_0
)
{
	//launchers_maps mov.u64 %rd1, launchers_maps;
}
.entry fault()
{
}
)";

TEST(PtxForCuda, ReplacesWhatOnlyOpenClProvides) {
  const std::string ptx = *PtxForCuda(kOpenClPtx, /*dependent_launch=*/false);
  EXPECT_THAT(ptx, HasSubstr(".param .u64 add_param_0,"));
  EXPECT_THAT(ptx, HasSubstr("mov.b32 %r1, 0;"));
  EXPECT_THAT(ptx, HasSubstr("mov.b32 %r2, %nctaid.x;"));
  EXPECT_THAT(ptx, Not(HasSubstr("griddepcontrol")));
}

TEST(PtxForCuda, PassesTensorMapsOnlyToAKernelThatAsksForThem) {
  const std::string ptx = *PtxForCuda(kOpenClPtx, /*dependent_launch=*/false);
  EXPECT_THAT(ptx, HasSubstr("add_mapped_param_0\n, .param .align 64 .b8 launchers_maps[640])"));
  EXPECT_THAT(ptx, HasSubstr("\tmov.u64 %rd1, launchers_maps;"));
  EXPECT_THAT(ptx, HasSubstr("add_param_1\n)"));
}

TEST(PtxForCuda, RefusesWhatItCannotReplace) {
  EXPECT_THAT(PtxForCuda("mov.b32 %r1, %envreg30;", false).status().message(),
              HasSubstr("reads %envreg30"));
  EXPECT_THAT(PtxForCuda(".param .u64 .ptr .shared .align 4 x", false).status().message(),
              HasSubstr("a local or constant argument"));
}

TEST(PtxForCuda, MakesEveryKernelWaitBeforeItLoads) {
  const std::string ptx = *PtxForCuda(kOpenClPtx, /*dependent_launch=*/true);
  EXPECT_THAT(ptx, HasSubstr("%nctaid.x;\n\tgriddepcontrol.wait;"));
  EXPECT_THAT(ptx, HasSubstr("fault()\n{\n\tgriddepcontrol.wait;"));
  EXPECT_THAT(ptx, Not(HasSubstr(".nc")));
}

// The lines of a kernel that run before it waits.
std::string BeforeWait(const std::string& body) {
  const std::string start = ".entry k()\n{\n";
  const std::string ptx = *PtxForCuda(start + body + "}\n", /*dependent_launch=*/true);
  return ptx.substr(start.size(), ptx.find("\tgriddepcontrol.wait;") - start.size());
}

TEST(PtxForCuda, WaitsAtAMarkOnlyIfNoAccessComesBeforeIt) {
  const std::string setup = "ld.param.u64 %rd1, [k_param_0];\n";
  const std::string prefetch = "@%p1 bra L;\ncp.async.bulk.prefetch.L2.global [%rd1], %r1;\nL:\n";
  const std::string mark = "//await_earlier_kernels\n";
  EXPECT_EQ(BeforeWait(setup + prefetch + mark), setup + prefetch);
  EXPECT_EQ(BeforeWait(setup + prefetch), setup);
  EXPECT_EQ(BeforeWait(setup + prefetch + mark + mark), setup);
  for (const char* access : {"ld.global.u32 %r1, [%rd1];\n", "st.u32 [%rd1], %r1;\n", "call f;\n",
                             "cp.async.cg.shared.global [%r1], [%rd1], 16;\n"}) {
    EXPECT_EQ(BeforeWait(absl::StrCat(setup, prefetch, access, mark)), setup) << access;
  }
}

TEST(CudaApi, NamesTheLibraryOrTheSymbolThatIsMissing) {
  EXPECT_THAT(CudaApi::Load("libabsent.so").status().message(), HasSubstr("libabsent.so"));
  EXPECT_THAT(CudaApi::Load("libm.so.6").status().message(), HasSubstr("lacks cuInit"));
}

class CudaLauncher : public testing::Test {
 protected:
  static constexpr int kItems = 64;

  void SetUp() override {
    const absl::StatusOr<CudaApi> api = CudaApi::Load(CUDA_STAND_IN);
    ASSERT_TRUE(api.ok()) << api.status();
    state_ = static_cast<StandInState*>(dlsym(dlopen(CUDA_STAND_IN, RTLD_NOW), "stand_in_state"));
    CudaContext::Uuid uuid;
    uuid.fill(StandInState::kUuid + 1);
    ASSERT_TRUE(absl::IsNotFound(CudaContext::Open(*api, uuid).status()));
    uuid.fill(StandInState::kUuid);
    v1::DeviceInfo info;
    info.set_compute_capability(90);
    info.set_max_group_size(1024);
    info.set_max_buffer_bytes(StandInState::kMemoryBytes);
    const auto compile = [](const v1::Program& program) { return program.source(); };
    context_ = std::make_unique<Context>(
        MakeCudaDriver(*CudaContext::Open(*api, uuid), info.compute_capability(), compile), info);
    queue_ = std::make_unique<Queue>(*Queue::Create(*context_, /*profiling=*/true));
  }

  void TearDown() override {
    queue_.reset();
    context_.reset();
    EXPECT_EQ(state_->live_objects, 0);
    EXPECT_EQ(state_->frees_with_work_queued, 0);
  }

  // A plan of one launch of `kernel` for each number.
  absl::StatusOr<std::shared_ptr<const Executable>> Load(const std::string& kernel,
                                                         const std::vector<int>& numbers,
                                                         const std::string& ptx = kOpenClPtx) {
    PlanBuilder builder(context_->info());
    const int program = builder.AddProgram(ptx, {});
    for (const int number : numbers) {
      builder.Launch({.program = program,
                      .name = kernel,
                      .groups = 2,
                      .group_size = kItems / 2,
                      .args = {Arg::Output(0), number}});
    }
    Programs programs(*context_);
    return Executable::Load(programs, *builder.Build(/*wide=*/false));
  }

  Buffer Zeros() {
    Buffer buffer = *context_->Allocate(kItems * sizeof(int));
    EXPECT_TRUE(queue_->Fill(buffer, 0, buffer.bytes(), std::byte{0}).ok());
    return buffer;
  }

  std::array<int, kItems> Contents(const Buffer& buffer) {
    std::array<int, kItems> found{};
    EXPECT_TRUE(queue_->Read(buffer, 0, std::as_writable_bytes(std::span(found))).ok());
    return found;
  }

  absl::Status Run(LaunchSequence& sequence, const Executable& executable, const Buffer& buffer,
                   LaunchEvents* events = nullptr) {
    const BoundExecutable run{&executable, {.outputs = {buffer.get()}}};
    return sequence.Enqueue(*queue_, {&run, 1}, events);
  }

  StandInState* state_ = nullptr;
  std::unique_ptr<Context> context_;
  std::unique_ptr<Queue> queue_;
};

TEST_F(CudaLauncher, ReplaysASequenceAsOneGraphFromItsSecondRun) {
  const auto executable = *Load("add", {1, 10, 100});
  const Buffer buffer = Zeros();
  LaunchSequence sequence;
  for (int run = 0; run < 3; run++)
    ASSERT_TRUE(Run(sequence, *executable, buffer).ok());
  EXPECT_THAT(Contents(buffer), Each(333));
  EXPECT_EQ(state_->plain_launches, 3);
  EXPECT_EQ(state_->graph_launches, 2);
  EXPECT_EQ(state_->programmatic_edges, 2);
  EXPECT_EQ(state_->node_updates, 0);
}

TEST_F(CudaLauncher, GivesAGraphNewBuffersWhileEarlierRunsAreQueued) {
  const auto executable = *Load("add", {1, 10});
  const Buffer first = Zeros();
  const Buffer second = Zeros();
  LaunchSequence sequence(/*record_at_once=*/true);
  for (const Buffer* buffer : {&first, &second, &second, &first, &second}) {
    ASSERT_TRUE(Run(sequence, *executable, *buffer).ok());
  }
  EXPECT_THAT(Contents(first), Each(22));
  EXPECT_THAT(Contents(second), Each(33));
  EXPECT_EQ(state_->node_updates, 6);
}

TEST_F(CudaLauncher, EncodesTensorMapsForTheBuffersOfEachRun) {
  const TensorView view = {
      .offset = kItems - 4, .sizes = {4, 3, 2}, .strides = {8, 32}, .box = {16, 3}};
  PlanBuilder builder(context_->info());
  builder.Launch({.program = builder.AddProgram(kOpenClPtx, {}),
                  .name = "add_mapped",
                  .group_size = 4,
                  .args = {Arg::Output(0), 1},
                  .tensor_maps = {view.ToMap(/*slot=*/1, /*argument=*/0, sizeof(int))}});
  Programs programs(*context_);
  const auto executable = *Executable::Load(programs, *builder.Build(/*wide=*/false));
  const Buffer first = Zeros();
  const Buffer second = Zeros();
  LaunchSequence sequence;
  for (const Buffer* buffer : {&first, &second, &first}) {  // Only the first run is not a graph.
    ASSERT_TRUE(Run(sequence, *executable, *buffer).ok());
  }
  EXPECT_EQ(Contents(first).front(), 0);
  EXPECT_EQ(Contents(first).back(), 2);
  EXPECT_EQ(Contents(second).back(), 1);
  EXPECT_THAT(state_->encoded,
              testing::ElementsAre(/*UINT32*/ 2, /*SWIZZLE_64B*/ 2, 4, 3, 2, 32, 128, 16, 3, 1));
}

TEST_F(CudaLauncher, TimesPlainLaunchesAndGraphsAlike) {
  const auto executable = *Load("add", {1, 1, 1});
  const Buffer buffer = Zeros();
  LaunchSequence sequence;
  for (int run = 0; run < 2; run++) {
    LaunchEvents events{.want_first = true, .want_last = true};
    ASSERT_TRUE(Run(sequence, *executable, buffer, &events).ok());
    EXPECT_FALSE(events.last.Ended());
    ASSERT_TRUE(events.last.Wait().ok());
    EXPECT_DOUBLE_EQ(*events.first.SecondsUntil(events.last), 3e-3);
  }
}

TEST_F(CudaLauncher, KeepsABufferUntilItsQueuedCommandsHaveRun) {
  const auto executable = *Load("add", {5});
  const Buffer copy = Zeros();
  {
    const Buffer temporary = Zeros();
    LaunchSequence sequence;
    ASSERT_TRUE(Run(sequence, *executable, temporary).ok());
    ASSERT_TRUE(queue_->Copy(temporary, 0, copy, 0, copy.bytes()).ok());
  }
  EXPECT_THAT(Contents(copy), Each(5));
}

TEST_F(CudaLauncher, GivesEachErrorTheKindThatOpenClWould) {
  EXPECT_EQ(FailureKindOf(context_->Allocate(StandInState::kMemoryBytes + 1).status()),
            v1::FAILURE_KIND_ENVIRONMENT);
  const absl::Status unparsed = Load("add", {1}, "not PTX").status();
  EXPECT_EQ(FailureKindOf(unparsed), v1::FAILURE_KIND_COMPILE);
  EXPECT_THAT(unparsed.message(), HasSubstr("syntax error"));
  EXPECT_EQ(FailureKindOf(Load("absent", {1}).status()), v1::FAILURE_KIND_COMPILE);

  const auto faulty = *Load("fault", {0});
  const Buffer buffer = Zeros();
  LaunchSequence sequence;
  ASSERT_TRUE(Run(sequence, *faulty, buffer).ok());
  const absl::Status lost = queue_->Finish();
  EXPECT_EQ(FailureKindOf(lost), v1::FAILURE_KIND_CRASH);
  EXPECT_THAT(lost.message(), HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

}  // namespace
}  // namespace rooftune
