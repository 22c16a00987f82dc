// Tests the C++ client against the daemon at $ROOFTUNE_SERVER.

#include "client/cpp/client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <thread>
#include <vector>

namespace rooftune::client {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A failed StatusOr throws from value(), which fails the test with its message.
class ClientTest : public ::testing::Test {
 protected:
  // 0, 1, 2 and so on.
  Tensor Counting(int64_t rows, int64_t columns) {
    std::vector<float> elements(rows * columns);
    std::iota(elements.begin(), elements.end(), 0.0F);
    return client_.Upload<float>(elements, {rows, columns}).value();
  }

  std::vector<float> Floats(const Expr& expr) {
    return client_.Run(expr).value().Download<float>().value();
  }

  bool Exists(uint64_t id) {
    v1::DownloadRequest request;
    request.set_workspace(Counting(0, 0).workspace().id());
    request.set_id(id);
    const auto ignore = [](const v1::DownloadResponse&) { return absl::OkStatus(); };
    return client_.connection().Download(request, ignore).ok();
  }

  Client client_ = Client::Connect().value();
};

TEST_F(ClientTest, CarriesATensorOfManyChunksBothWays) {
  std::vector<int64_t> elements(700'001);
  std::iota(elements.begin(), elements.end(), -5);
  const Tensor tensor = client_.Upload<int64_t>(elements, {700'001}).value();
  EXPECT_EQ(tensor.dtype(), v1::DTYPE_I64);
  EXPECT_EQ(tensor.device(), client_.device());
  EXPECT_EQ(tensor.Download<int64_t>().value(), elements);
}

TEST_F(ClientTest, ChainsViewsAndOperations) {
  const Tensor x = Counting(2, 3);
  EXPECT_THAT(Floats(Matmul(x, SwapDims(x, 0, 1))), ElementsAre(5, 14, 14, 50));
  EXPECT_THAT(Floats(Index(x, {1, Range{.step = -2}})), ElementsAre(5, 3));
  EXPECT_THAT(Floats(Reshape(Permute(x, {1, 0}), {-1})), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(Floats(Contiguous(Expand(Index(x, {0, 2}), {2}))), ElementsAre(2, 2));
  EXPECT_THAT(Floats(10 - Reduce(v1::FOLD_SUM, x, {.axes = {1}})), ElementsAre(7, -2));
  EXPECT_THAT(Floats(CopyTo(Empty(v1::DTYPE_F32, {2}), client_.device())), ElementsAre(0, 0));
}

TEST_F(ClientTest, ComputesASharedOperationOnceAndFreesWhatIsNotKept) {
  const Tensor x = Counting(2, 3);
  const auto [values, indices] = TopK(x, 2);
  const RunResult result = client_.RunAll({indices, values * 2, indices, x}).value();
  ASSERT_EQ(result.report.results_size(), 2);
  EXPECT_THAT(result.tensors[0].Download<int64_t>().value(), ElementsAre(2, 1, 2, 1));
  EXPECT_THAT(Floats(result.tensors[1]), ElementsAre(4, 2, 10, 8));
  EXPECT_EQ(result.tensors[2].info().id(), result.tensors[0].info().id());
  EXPECT_FALSE(Exists(result.report.results(0).outputs(0).id()));
}

TEST_F(ClientTest, TheLastCopyOfATensorFreesIt) {
  std::vector<Tensor> copies(2, Counting(2, 3));
  const uint64_t id = copies[0].info().id();
  copies.pop_back();
  EXPECT_TRUE(Exists(id));
  copies.clear();
  EXPECT_FALSE(Exists(id));
}

TEST_F(ClientTest, WritesOverADonatedTensorOnly) {
  const Tensor x = Counting(2, 3);
  const Tensor mask = client_.Run(Apply(v1::FUNCTION_GREATER, {x, 3})).value();
  const RunResult kept = client_.RunAll({MaskWhere(x, mask, -1)}).value();
  EXPECT_EQ(kept.report.results(0).strategy(), v1::MASK_WHERE_STRATEGY_READONLY);
  const RunResult donated = client_.RunAll({MaskWhere(Donate(x), mask, 9)}).value();
  EXPECT_EQ(donated.report.results(0).strategy(), v1::MASK_WHERE_STRATEGY_INPLACE_LHS);
  EXPECT_THAT(Floats(donated.tensors[0]), ElementsAre(0, 1, 2, 3, 9, 9));
  EXPECT_TRUE(absl::IsNotFound(x.Download<float>().status()));
}

TEST_F(ClientTest, AFailureLeavesNoTensorBehind) {
  const Tensor x = Counting(2, 3);
  const absl::Status status = client_.RunAll({SwapDims(x, 0, 1), Matmul(x, x)}).status();
  EXPECT_TRUE(absl::IsInvalidArgument(status));
  EXPECT_THAT(std::string(status.message()), HasSubstr("2x3"));
  EXPECT_TRUE(Exists(x.info().id()));
  EXPECT_FALSE(Exists(x.info().id() + 1));
}

TEST_F(ClientTest, RefusesMisuse) {
  const Tensor x = Counting(2, 3);
  EXPECT_TRUE(absl::IsInvalidArgument(x.Download<double>().status()));
  EXPECT_TRUE(absl::IsInvalidArgument(x.ReadInto({})));
  EXPECT_TRUE(absl::IsInvalidArgument(client_.Run(Matmul(x, 2)).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(client_.Upload<float>({}, {4}).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(Client::Connect().value().Run(x).status()));
  EXPECT_TRUE(absl::IsNotFound(Client::Connect({.device = "no such model"}).status()));
}

TEST_F(ClientTest, ASharedTensorOutlivesItsClient) {
  const std::vector<double> elements = {1, 2};
  {
    const Client other = Client::Connect().value();
    const Tensor tensor = other.Upload<double>(elements, {2}, {v1::DTYPE_F32}).value();
    ASSERT_TRUE(other.Share("client_test", tensor).ok());
  }
  EXPECT_THAT(Floats(Open("client_test")), ElementsAre(1, 2));
  EXPECT_TRUE(client_.Unshare("client_test").ok());
  EXPECT_TRUE(absl::IsNotFound(client_.Run(Open("client_test")).status()));
}

TEST_F(ClientTest, ThreadsShareAClientAndItsTensors) {
  const Tensor zeros = client_.Run(Empty(v1::DTYPE_F32, {64})).value();
  std::vector<std::jthread> threads(4);
  for (size_t thread = 0; thread < threads.size(); thread++) {
    threads[thread] = std::jthread([&, thread] {
      for (size_t number = 100 * thread; number < 100 * thread + 25; number++) {
        EXPECT_THAT(Floats(number - zeros), Each(number));
      }
    });
  }
}

TEST_F(ClientTest, ProgressCanCancelASearch) {
  const std::string problem = "matmul f32 300x3 3x300";
  const auto stop = [](const v1::TuneResponse&) { return absl::CancelledError("enough"); };
  EXPECT_EQ(client_.Tune(problem, {.progress = stop}).status(), absl::CancelledError("enough"));
  const v1::Choice choice = client_.BestKernel(problem, v1::PLAN_DETAIL_SOURCE).value();
  EXPECT_NE(choice.origin(), v1::ORIGIN_TUNED);
  EXPECT_THAT(choice.plan().programs(0).source(), HasSubstr("kernel"));
}

}  // namespace
}  // namespace rooftune::client
