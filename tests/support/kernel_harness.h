// Runs kernels in the test's own process, on the device that ROOFTUNE_TEST_DEVICE selects (by
// default the CPU), under the same guards and poison as in the daemon's worker.
#ifndef ROOFTUNE_TESTS_SUPPORT_KERNEL_HARNESS_H_
#define ROOFTUNE_TESTS_SUPPORT_KERNEL_HARNESS_H_

#include <gtest/gtest.h>

#include <string_view>
#include <vector>

#include "kernels/catalog/catalog.h"
#include "kernels/catalog/problems.h"
#include "server/testbed/testbed.h"

namespace rooftune {

Testbed& SharedTestbed();
const v1::DeviceInfo& TestDevice();

// For planning with no such device at hand.
v1::DeviceInfo H100Info();
v1::DeviceInfo A100Info();
v1::DeviceInfo CpuInfo(int cores, int simd_bytes);

// Each aborts on bad text.
ProblemPtr ProblemOf(std::string_view text);
ProblemPtr AtLength(std::string_view pattern, int length);  // `pattern` has N for the length.
v1::Blueprint BlueprintOf(std::string_view text);

// The blueprint that serves the problem until it is tuned.
v1::Blueprint InferredBlueprint(const Problem& problem,
                                const v1::DeviceInfo& device = TestDevice());

::testing::AssertionResult Succeeded(const absl::Status& status);

// Whether the blueprint computes the problem right on both patterns, with the same bits twice.
::testing::AssertionResult Computes(const ProblemPtr& problem, const v1::Blueprint& blueprint,
                                    bool force_wide = false);

// Whether some test shape reaches the variant that the problem gets, so that it can be verified
// quickly. Compiles nothing.
::testing::AssertionResult TestShapesReach(const Problem& problem, const v1::Blueprint& blueprint,
                                           const v1::DeviceInfo& device = TestDevice());

// Whether the variant passes the daemon's verification. The problem itself is not run.
::testing::AssertionResult Verifies(const ProblemPtr& problem, const v1::Blueprint& blueprint);

// Runs the blueprint on the inputs' elements, given in row-major order, and returns the outputs'
// likewise. Elements that the layouts skip are NaN. Fails the test on any fault.
std::vector<std::vector<HostValue>> Compute(const ProblemPtr& problem,
                                            const v1::Blueprint& blueprint,
                                            const std::vector<std::vector<HostValue>>& inputs);

}  // namespace rooftune

#endif  // ROOFTUNE_TESTS_SUPPORT_KERNEL_HARNESS_H_
