#include "server/testbed/verifier.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "kernels/core/failure.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

constexpr size_t kMaxTestShapes = 6;
constexpr size_t kPrecisionShapes = 2;
constexpr size_t kMaxFixtures = 64;
constexpr int64_t kMaxFixtureBytes = 32 << 20;  // Unless a single one is larger.
constexpr uint64_t kTestSeed = 0x726f6f66;

// An integer result may well equal kPoison, which is -1.
constexpr std::byte kOtherPoison{0x5a};

bool SameLaunches(const v1::LaunchPlan& a, const v1::LaunchPlan& b) {
  const auto bytes = [](const v1::Launch& launch) { return launch.SerializeAsString(); };
  return std::ranges::equal(a.launches(), b.launches(), {}, bytes, bytes);
}

// The blueprint, and those that take the other paths through its code.
std::vector<v1::Blueprint> PathsOf(const Catalog& catalog, const v1::Blueprint& blueprint) {
  const Routine& routine = *catalog.Find(blueprint.routine());
  std::vector<v1::Blueprint> paths = {blueprint};
  for (const Settings& settings : routine.OtherPaths(routine.FullSettings(blueprint))) {
    paths.push_back(routine.BlueprintFor(settings));
  }
  return paths;
}

}  // namespace

std::vector<TestPlans> TestPlansFor(const Catalog& catalog, const v1::DeviceInfo& device,
                                    const Problem& problem, const v1::LaunchPlan& plan,
                                    Alignment alignment) {
  v1::DeviceInfo small_device = device;
  small_device.mutable_identity()->set_compute_units(3);

  const std::vector<v1::Blueprint> paths = PathsOf(catalog, plan.blueprint());
  std::vector<TestPlans> reaching;
  for (const ProblemPtr& shape : problem.TestShapes()) {
    TestPlans test{shape};
    for (const v1::DeviceInfo* target : {&device, &std::as_const(small_device)}) {
      for (const v1::Blueprint& path : paths) {
        auto small = catalog.Prepare(*shape, *target, path, plan.wide_addressing(), alignment);
        if (!small.ok() || small->variant() != plan.variant()) continue;
        if (std::ranges::any_of(test.plans, std::bind_front(SameLaunches, std::cref(*small))))
          continue;
        *small->mutable_device() = device.identity();
        test.plans.push_back(*std::move(small));
      }
    }
    if (!test.plans.empty()) reaching.push_back(std::move(test));
  }
  // The first are the most ragged, and the last the most like the real problem.
  if (reaching.size() > kMaxTestShapes) {
    reaching.erase(reaching.begin() + kMaxTestShapes - 2, reaching.end() - 2);
  }
  return reaching;
}

absl::StatusOr<Fixture*> Verifier::FixtureFor(const ProblemPtr& problem, Pattern pattern) {
  // The text leaves out what only a message can say, such as an operand of another dtype.
  const std::pair key(problem->ToProto().DebugString(), pattern);
  if (const auto found = fixtures_.find(key); found != fixtures_.end()) return found->second.get();
  if (fixtures_.size() >= kMaxFixtures ||
      fixture_bytes_ + problem->buffer_bytes() > kMaxFixtureBytes)
    Release();
  fixture_bytes_ += problem->buffer_bytes();
  RT_ASSIGN_OR_RETURN(
      auto fixture, Fixture::Create(testbed_, problem, problem->MakeTestCase(pattern, kTestSeed)));
  return fixtures_.emplace(key, std::move(fixture)).first->second.get();
}

absl::Status Verifier::CheckWhole(const ProblemPtr& problem, const v1::LaunchPlan& plan) {
  RT_ASSIGN_OR_RETURN(Fixture* const fixture, FixtureFor(problem, Pattern::kExact));
  return fixture->Run(plan, kOtherPoison);
}

absl::Status Verifier::CheckPrecision(const ProblemPtr& problem, const v1::LaunchPlan& plan) {
  RT_ASSIGN_OR_RETURN(Fixture* const fixture, FixtureFor(problem, Pattern::kPrecision));
  RT_RETURN_IF_ERROR(fixture->Run(plan, kPoison));
  const std::vector<HostBuffer> first = fixture->outputs();
  RT_RETURN_IF_ERROR(fixture->Run(plan, kOtherPoison));
  if (!std::ranges::equal(fixture->outputs(), first, SameBytes)) {
    return Failed(v1::FAILURE_KIND_WRONG_RESULT,
                  problem->Text() + ": two runs gave different bits");
  }
  return absl::OkStatus();
}

int64_t BytesToVerify(const std::vector<TestPlans>& tests) {
  int64_t most = 0;
  for (const auto& [problem, plans] : tests) {
    for (const v1::LaunchPlan& plan : plans) {
      most = std::max(most, std::reduce(plan.scratch_bytes().begin(), plan.scratch_bytes().end(),
                                        problem->buffer_bytes()));
    }
  }
  return most;
}

std::vector<TestPlans> Verifier::TestsFor(const ProblemPtr& problem, const v1::LaunchPlan& plan,
                                          Alignment alignment) const {
  std::vector<TestPlans> tests =
      TestPlansFor(testbed_.catalog(), testbed_.device(), *problem, plan, alignment);
  if (!tests.empty()) return tests;
  for (const double share : {1.0 / 4096, 1.0 / 512, 1.0 / 64, 1.0 / 8}) {
    const ProblemPtr reduced = problem->Reduced(share);
    const auto smaller = testbed_.catalog().Prepare(*reduced, testbed_.device(), plan.blueprint(),
                                                    plan.wide_addressing(), alignment);
    if (smaller.ok() && smaller->variant() == plan.variant()) return {{reduced, {*smaller}}};
  }
  return {{problem, {plan}}};
}

absl::Status Verifier::Verify(const std::vector<TestPlans>& tests) {
  for (size_t i = 0; i < tests.size(); i++) {
    const auto& [small, plans] = tests[i];
    for (const v1::LaunchPlan& small_plan : plans) {
      RT_RETURN_IF_ERROR(CheckWhole(small, small_plan));
      if (i < kPrecisionShapes) RT_RETURN_IF_ERROR(CheckPrecision(small, small_plan));
    }
  }
  return absl::OkStatus();
}

}  // namespace rooftune
