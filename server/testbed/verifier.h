// Decides whether a variant computes the right thing.
#ifndef ROOFTUNE_SERVER_TESTBED_VERIFIER_H_
#define ROOFTUNE_SERVER_TESTBED_VERIFIER_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/testbed/fixture.h"
#include "server/testbed/testbed.h"

namespace rooftune {

// A small problem, and the plans for it that have the variant in question.
struct TestPlans {
  ProblemPtr problem;
  std::vector<v1::LaunchPlan> plans;
};

// Picks a few of the problem's test shapes that reach the variant of `plan`. They are planned for
// the device, and also as if it had three compute units, so that loops over tiles run more than
// once.
std::vector<TestPlans> TestPlansFor(const Catalog& catalog, const v1::DeviceInfo& device,
                                    const Problem& problem, const v1::LaunchPlan& plan,
                                    Alignment alignment = Alignment::kUse);

// The device memory that the largest of the tests takes.
int64_t BytesToVerify(const std::vector<TestPlans>& tests);

// Keeps its test cases from one call to the next, for the candidates of one search to share.
class Verifier {
 public:
  explicit Verifier(Testbed& testbed) : testbed_(testbed) {}

  // The test shapes that reach the variant of `plan`. If none does, the smallest reduced shape that
  // does, and failing that the problem itself.
  std::vector<TestPlans> TestsFor(const ProblemPtr& problem, const v1::LaunchPlan& plan,
                                  Alignment alignment = Alignment::kUse) const;
  // Checks them exactly on integers, within the rounding bound on full mantissas, and for the same
  // bits from run to run.
  absl::Status Verify(const std::vector<TestPlans>& tests);
  absl::Status VerifyVariant(const ProblemPtr& problem, const v1::LaunchPlan& plan) {
    return Verify(TestsFor(problem, plan));
  }

  // Checks every element of the problem's own output, exactly.
  absl::Status CheckWhole(const ProblemPtr& problem, const v1::LaunchPlan& plan);

  // Runs the plan twice on full mantissas, over different poison.
  absl::Status CheckPrecision(const ProblemPtr& problem, const v1::LaunchPlan& plan);

  // Frees the test cases.
  void Release() {
    fixtures_.clear();
    fixture_bytes_ = 0;
  }

 private:
  absl::StatusOr<Fixture*> FixtureFor(const ProblemPtr& problem, Pattern pattern);

  Testbed& testbed_;
  int64_t fixture_bytes_ = 0;
  std::map<std::pair<std::string, Pattern>, std::unique_ptr<Fixture>> fixtures_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TESTBED_VERIFIER_H_
