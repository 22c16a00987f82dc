#include "storage/result_store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "storage/sqlite.h"

namespace rooftune {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

v1::DeviceIdentity Identity(const std::string& driver = "1.0") {
  v1::DeviceIdentity device;
  device.set_model("Robert'); DROP TABLE records; --");
  device.set_compute_units(4);
  device.set_driver(driver);
  return device;
}

v1::Record RecordOf(const std::string& key, const std::string& hash = "a", int trials = 1) {
  v1::Record record;
  *record.mutable_device() = Identity();
  record.set_key(key);
  record.set_problem("problem");
  record.set_trials(trials);
  record.add_finalists()->set_routine_hash(hash);
  return record;
}

class ResultStoreTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    Reopen();
  }

  void TearDown() override { std::filesystem::remove_all(folder_); }

  void Reopen() {
    store_.reset();
    store_ = std::make_unique<ResultStore>(*OpenSqlite(folder_ + "/rooftune.db"));
  }

  void Put(const v1::Record& record, const v1::Record* replaced = nullptr) {
    ASSERT_EQ(store_->PutRecord(record, replaced), absl::OkStatus());
  }

  std::vector<int> TrialCounts(const std::string& key) {
    std::vector<int> counts;
    for (const v1::Record& record : store_->Records(key).value()) {
      counts.push_back(record.trials());
    }
    std::ranges::sort(counts);
    return counts;
  }

  std::string folder_ = ::testing::TempDir() + "rooftune-XXXXXX";
  std::unique_ptr<ResultStore> store_;
};

TEST_F(ResultStoreTest, KeepsOneRecordForEachDriverShapeAndSource) {
  Put(RecordOf("key", "a", 1));
  Put(RecordOf("key", "a", 2));
  Put(RecordOf("key", "b", 3));
  v1::Record exact = RecordOf("key", "a", 4);
  exact.set_exact(true);
  Put(exact);
  v1::Record other_driver = RecordOf("key", "a", 5);
  *other_driver.mutable_device() = Identity("2.0");
  Put(other_driver);
  Reopen();
  EXPECT_THAT(TrialCounts("key"), ElementsAre(2, 3, 4, 5));

  const v1::Record replaced = RecordOf("key", "b");
  Put(RecordOf("key", "c", 6), &replaced);
  EXPECT_THAT(TrialCounts("key"), ElementsAre(2, 4, 5, 6));
}

TEST_F(ResultStoreTest, PagesThroughRecordsThatShareAKey) {
  for (const char* key : {"c", "a", "b"}) {
    Put(RecordOf(key, "y"));
    Put(RecordOf(key, "x"));
  }
  std::string seen;
  for (auto page = *store_->RecordPage(nullptr, 3); !page.empty();
       page = *store_->RecordPage(&page.back(), 3)) {
    for (const v1::Record& record : page) {
      seen += record.key() + record.finalists(0).routine_hash() + " ";
    }
  }
  EXPECT_EQ(seen, "ax ay bx by cx cy ");
}

TEST_F(ResultStoreTest, ListsAFamilysKeysOnOneDevice) {
  for (const char* key : {"sum f32: n=2", "sum f32: n=4", "sum f32 f64: n=2", "sum f64: n=2"}) {
    Put(RecordOf(key));
  }
  EXPECT_THAT(*store_->RecordedKeys(Identity(), "sum f32:"),
              ElementsAre("sum f32: n=2", "sum f32: n=4"));
  EXPECT_THAT(*store_->RecordedKeys(Identity("2.0"), "sum f32:"), IsEmpty());
}

TEST_F(ResultStoreTest, ForgetsOneKeyOnOneDevice) {
  v1::Verdict verdict;
  v1::UnfinishedSearch search;
  *search.mutable_device() = Identity();
  for (const std::string key : {"gone", "kept"}) {
    Put(RecordOf(key));
    verdict.set_variant(key);
    search.set_key(key);
    ASSERT_TRUE(store_->PutVerdict(Identity(), verdict).ok());
    ASSERT_TRUE(store_->PutSearch(search).ok());
    ASSERT_TRUE(store_->SetRules(Identity(), key, {{"kernel", {}}}).ok());
    ASSERT_TRUE(store_->PutTrial(Identity(), key, "kernel", {}).ok());
    ASSERT_TRUE(store_->PutTrial(Identity("2.0"), key, "kernel", {}).ok());
  }
  ASSERT_TRUE(store_->Forget(Identity(), "gone", {"gone"}).ok());
  for (const auto& [key, count] : {std::pair("gone", 0), {"kept", 1}}) {
    EXPECT_THAT(*store_->Records(key), SizeIs(count));
    EXPECT_THAT(*store_->Trials(Identity(), key), SizeIs(count));
    EXPECT_THAT(*store_->Rules(Identity(), key), SizeIs(count));
    EXPECT_EQ(store_->Verdict(Identity(), key)->has_value(), count == 1);
    EXPECT_THAT(*store_->Trials(Identity("2.0"), key), SizeIs(1));
  }
  EXPECT_THAT(*store_->Searches(Identity()), SizeIs(1));
}

TEST_F(ResultStoreTest, AFailedTransactionLeavesNothing) {
  const std::unique_ptr<Database> database = *OpenSqlite(folder_ + "/rooftune.db");
  const Sql insert = {"INSERT INTO rooflines VALUES ($1, $2)", {"device", Blob{"x"}}};
  EXPECT_FALSE(database->Write({insert, insert}).ok());
  EXPECT_THAT(*database->Read({"SELECT device FROM rooflines"}), IsEmpty());
  EXPECT_TRUE(database->Write({insert}).ok());
}

}  // namespace
}  // namespace rooftune
