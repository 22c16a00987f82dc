// One test case on the device, for any number of plans to be tried on.
#ifndef ROOFTUNE_SERVER_TESTBED_FIXTURE_H_
#define ROOFTUNE_SERVER_TESTBED_FIXTURE_H_

#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/testbed/testbed.h"

namespace rooftune {

// Faster than ==, which libstdc++ 12 applies to one std::byte at a time.
inline bool SameBytes(const HostBuffer& a, const HostBuffer& b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

// Every buffer that a kernel sees lies between two guards of poison, and outputs and scratch
// start full of it. So a stray write is found, a stray read spoils the result, and nothing is
// left over from the plan before.
class Fixture {
 public:
  // `testbed` must outlive it.
  static absl::StatusOr<std::unique_ptr<Fixture>> Create(Testbed& testbed, ProblemPtr problem,
                                                         TestCase test);

  const Problem& problem() const { return *problem_; }

  // Runs the plan with outputs that start as `poison`, and checks guards, outputs and, if they are
  // small, that the inputs are as they were. Fails with the kind of the fault.
  absl::Status Run(const v1::LaunchPlan& plan, std::byte poison = kPoison);

  // Those of the last run.
  const std::vector<HostBuffer>& outputs() const { return outputs_; }

 private:
  struct Guarded {
    Buffer whole;
    Buffer inner;
  };

  Fixture(Testbed& testbed, ProblemPtr problem, TestCase test)
      : testbed_(testbed), problem_(std::move(problem)), test_(std::move(test)) {}

  absl::StatusOr<Guarded> Allocate(int64_t bytes) const;
  absl::Status UploadInputs();
  absl::Status Launch(const Executable& executable, const std::vector<Guarded>& scratch,
                      std::byte poison);
  absl::Status CheckGuards(const std::vector<Guarded>& buffers, const char* role) const;
  absl::Status CheckInputsUntouched();

  Testbed& testbed_;
  const ProblemPtr problem_;
  const TestCase test_;
  std::vector<Guarded> input_buffers_;
  std::vector<Guarded> output_buffers_;
  bool inputs_intact_ = false;
  std::vector<HostBuffer> outputs_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TESTBED_FIXTURE_H_
