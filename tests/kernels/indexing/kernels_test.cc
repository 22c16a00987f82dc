#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "kernels/runtime/executable.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {
namespace {

using ::testing::ElementsAre;
using Values = std::vector<HostValue>;

// The parameter is `serial`: both forms of each kernel run on any device.
class Indexing : public ::testing::TestWithParam<int> {
 protected:
  v1::Blueprint BlueprintFor(const Problem& problem) const {
    return MakeBlueprint(InferredBlueprint(problem).routine(), {{"serial", GetParam()}});
  }

  ::testing::AssertionResult IsRight(const std::string& text, bool force_wide = false) const {
    const ProblemPtr problem = ProblemOf(text);
    return Computes(problem, BlueprintFor(*problem), force_wide);
  }

  ::testing::AssertionResult PassesVerification(const std::string& text) const {
    const ProblemPtr problem = ProblemOf(text);
    return Verifies(problem, BlueprintFor(*problem));
  }

  Values Result(const char* text, const std::vector<Values>& inputs = {}) const {
    const ProblemPtr problem = ProblemOf(text);
    return Compute(problem, BlueprintFor(*problem), inputs)[0];
  }

  // Runs a problem of dense operands that must set the error word, and returns its output.
  Values FailedResult(const char* text, const std::vector<Values>& inputs) const {
    const ProblemPtr problem = ProblemOf(text);
    const Context& context = SharedTestbed().context();
    const Queue& queue = SharedTestbed().queue();
    std::vector<Buffer> buffers;
    Bindings::List handles;
    for (const Layout& layout : problem->inputs()) {
      HostBuffer bytes(layout.buffer_bytes());
      for (int64_t at = 0; at < layout.elements(); at++) {
        StoreValue(layout.dtype, bytes.data(), at, inputs[buffers.size()].at(at));
      }
      handles.push_back(buffers.emplace_back(*context.Allocate(layout.buffer_bytes())).get());
      EXPECT_TRUE(Succeeded(queue.Write(buffers.back(), 0, bytes)));
    }
    const Layout& layout = problem->outputs()[0];
    const Buffer output =
        problem->overwritten_input() ? buffers[0] : *context.Allocate(layout.buffer_bytes());

    const auto executable = *Executable::Load(
        SharedTestbed().programs(),
        *Catalog::Standard().Prepare(*problem, TestDevice(), BlueprintFor(*problem)));
    LaunchSequence sequence;
    const absl::Status status = SharedTestbed().InTimeSlice([&] {
      EXPECT_TRUE(
          Succeeded(SharedTestbed().Enqueue(sequence, *executable, {{handles, {output.get()}}})));
      return absl::OkStatus();
    });
    EXPECT_FALSE(status.ok()) << text;

    HostBuffer bytes(layout.buffer_bytes());
    EXPECT_TRUE(Succeeded(queue.Read(output, 0, bytes)));
    Values values;
    for (int64_t at = 0; at < layout.elements(); at++) {
      values.push_back(LoadValue(layout.dtype, bytes.data(), at));
    }
    return values;
  }
};

TEST_P(Indexing, GivesNumPysResults) {
  const Values table = {10, 11, 20, 21, 30, 31};
  EXPECT_THAT(Result("take f32 3x2 i64:3", {table, {-1, 0, -3}}),
              ElementsAre(30, 31, 10, 11, 10, 11));
  EXPECT_THAT(Result("take_along_axis f32 3x2 i64:3x1", {table, {1, 0, -1}}),
              ElementsAre(11, 20, 31));
  EXPECT_THAT(Result("concat f32 3x2 3x1 axis=1", {table, {1, 2, 3}}),
              ElementsAre(10, 11, 1, 20, 21, 2, 30, 31, 3));
  EXPECT_THAT(
      Result("update_slice f32 3x2 2x1 i8:scalar start=?,1 steps=-2,1", {table, {1, 2}, {-1}}),
      ElementsAre(10, 2, 20, 21, 30, 1));
  EXPECT_THAT(Result("cumulative_sum f32 3x2 axis=0 include_initial=true", {table}),
              ElementsAre(0, 0, 10, 11, 30, 32, 60, 63));
  EXPECT_THAT(Result("full i32 shape=2 value=-2.9"), ElementsAre(-2, -2));
  EXPECT_THAT(Result("arange i64 count=3 start=9007199254740993 step=-1"),
              ElementsAre(9007199254740993.0L, 9007199254740992.0L, 9007199254740991.0L));
}

TEST_P(Indexing, AnIndexOutOfRangeIsAnErrorAndReadsNothing) {
  const Values table = {10, 11, 20, 21, 30, 31};
  for (const HostValue index : {3.0L, -4.0L, 0x1p32L, -0x1p63L}) {
    EXPECT_THAT(FailedResult("take f32 3x2 i64:2", {table, {index, 1}}), ElementsAre(0, 0, 20, 21));
  }
  EXPECT_THAT(FailedResult("take_along_axis f32 3x2 i64:3x1", {table, {0, 2, 1}}),
              ElementsAre(10, 0, 31));
}

TEST_P(Indexing, AStartOutOfRangeIsAnErrorAndWritesNothing) {
  for (const HostValue start : {3.0L, -1.0L, -5.0L, 0x1p32L}) {
    EXPECT_THAT(FailedResult("update_slice f32 4 2 i64:scalar start=? in_place=true",
                             {{1, 2, 3, 4}, {8, 9}, {start}}),
                ElementsAre(1, 2, 3, 4));
  }
  // An unsigned start never counts from the end.
  EXPECT_THAT(FailedResult("update_slice f32 4 2 u64:scalar start=?",
                           {{1, 2, 3, 4}, {8, 9}, {0x1p64L - 2}}),
              ElementsAre(1, 2, 3, 4));
}

TEST_P(Indexing, PassesVerification) {
  for (const char* text :
       {"take f32 9 i64:3", "concat f32 1 1", "update_slice f32 9 1 start=0", "full f32 shape=1",
        "arange i64 count=1", "cumulative_sum f32 9", "take bf16 9 u8:3"}) {
    EXPECT_TRUE(PassesVerification(text));
  }
}

TEST_P(Indexing, TakesEmptyAndBroadcastOperands) {
  for (const char* text : {
           "take f32 4x9x8@0,8,1 i64:5x3@0,1 axis=1",
           "take f32 7 i64:scalar",
           "take_along_axis f32 1x9x4 i64:6x2x1 axis=1",
           "concat f32 0x4 0x4 3x4 0x4 2x4@0,0",
           "update_slice f32 5x4@0,1 0x4 start=5,0",
           "update_slice f32 scalar+3 scalar in_place=true",
           "update_slice f32 2x2x2x2x2x2x2x3 1x2x1x2x1x2x1x2 i16:1 start=1,0,?,0,1,0,0,1",
           "cumulative_sum f32 4x0 include_initial=true",
           "cumulative_sum f32 3x4x5@0,1,0 axis=1",
       }) {
    EXPECT_TRUE(IsRight(text));
  }
}

TEST_P(Indexing, ACumulativeSumKeepsInfinitiesAndNegativeZeros) {
  Values input(5000, -0.0L);
  input[4000] = INFINITY;
  const Values sums = Result("cumulative_sum f32 5000", {input});
  EXPECT_TRUE(sums[3999] == 0 && std::signbit(sums[3999]));
  EXPECT_EQ(sums[4000], INFINITY);
  EXPECT_EQ(sums[4999], INFINITY);
}

INSTANTIATE_TEST_SUITE_P(Serial, Indexing, ::testing::Values(0, 1));

using LongIndexing = Indexing;

TEST_P(LongIndexing, TakesEveryDType) {
  for (const DType dtype : kAllDTypes) {
    for (const char* text :
         {"take $ 9 i32:3", "concat $ 1 1", "update_slice $ 9 1 start=0", "full $ shape=1",
          IsFloat8(dtype) ? "cumulative_sum $ 9 out=f32" : "cumulative_sum $ 9"}) {
      EXPECT_TRUE(PassesVerification(absl::StrReplaceAll(text, {{"$", DTypeName(dtype)}})));
    }
    if (dtype == kBool || IsFloat8(dtype)) continue;
    EXPECT_TRUE(PassesVerification("arange " + DTypeName(dtype) + " count=1"));
  }
  for (const char* text : {"take f32 9 i8:3", "take f32 9 u64:3", "cumulative_sum f32 9 out=bf16",
                           "cumulative_sum i64 9 out=i8", "cumulative_sum f16 9 out=i32",
                           "cumulative_sum u8 9 out=f32"}) {
    EXPECT_TRUE(PassesVerification(text));
  }
}

TEST_P(LongIndexing, AddressesWith64Bits) {
  for (const char* text :
       {"take f32 9x40 i64:3", "concat f32 5x8 3x8", "update_slice f32 9x8 2x8 i32:1 start=?,0",
        "arange i64 count=50", "cumulative_sum f32 70001"}) {
    EXPECT_TRUE(IsRight(text, /*force_wide=*/true));
  }
}

TEST_P(LongIndexing, ComputesArangeInDoublePrecision) {
  EXPECT_EQ(Result("arange f32 count=1000 step=0.1")[997], static_cast<float>(997 * 0.1));
}

INSTANTIATE_TEST_SUITE_P(LongSerial, LongIndexing, ::testing::Values(0, 1));

}  // namespace
}  // namespace rooftune
