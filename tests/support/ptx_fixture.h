// Compiles kernels with clang and assembles them with ptxas, which needs no GPU.
#ifndef ROOFTUNE_TESTS_SUPPORT_PTX_FIXTURE_H_
#define ROOFTUNE_TESTS_SUPPORT_PTX_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <regex>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/runtime/programs.h"
#include "kernels/runtime/ptx.h"
#include "tests/support/kernel_harness.h"

namespace rooftune {

class PtxFixture : public ::testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(folder_);
    if (!Run("clang-15 --version") || !Run("ptxas --version") ||
        !std::filesystem::exists(kBuiltins)) {
      GTEST_SKIP() << "needs clang-15, libclc-15 and CUDA's ptxas";
    }
  }

  void TearDown() override { std::filesystem::remove_all(folder_); }

  void ExpectAssembles(const v1::LaunchPlan& plan, const v1::DeviceInfo& device) const {
    for (const v1::Launch& launch : plan.launches()) {
      const v1::Program& program = plan.programs(launch.program());
      SCOPED_TRACE(absl::StrCat(launch.kernel(), " ", program.options()));
      std::ofstream(folder_ / "kernel.cl") << program.source();
      ASSERT_TRUE(Run(absl::StrFormat(
          "clang-15 -x cl %s -target nvptx64-nvidia-nvcl -march=sm_80 -O3 -S -Xclang "
          "-mlink-builtin-bitcode -Xclang %s kernel.cl -o kernel.ptx",
          program.options(), kBuiltins)))
          << Read("log");

      // The driver assembles for the very model, which lets Hopper's kernels have more local
      // memory.
      const std::string target = device.compute_capability() == 90 ? "sm_90a" : "sm_80";
      const std::string ptx = AsTheDriverWrites(Read("kernel.ptx"), launch.group_size());
      ExpectPtxAssembles(ptx, target);
      if (launch.tensor_maps_size() > 0)
        ExpectPtxAssembles(*PtxForCuda(ptx, /*dependent_launch=*/true), target);
    }
  }

  // Of the routine's first guess, with `changes`.
  void ExpectAssembles(const std::string& routine, const v1::DeviceInfo& device,
                       const std::string& text, Settings changes = {}) const {
    const ProblemPtr problem = ProblemOf(text);
    changes.merge(Catalog::Standard().Find(routine)->Infer(*problem, device).at(0).settings);
    ExpectAssembles(
        Catalog::Standard().Prepare(*problem, device, MakeBlueprint(routine, changes)).value(),
        device);
  }

 private:
  static constexpr char kBuiltins[] = "/usr/lib/clc/nvptx64--nvidiacl.bc";

  void ExpectPtxAssembles(const std::string& ptx, const std::string& target) const {
    using ::testing::ContainsRegex;
    using ::testing::HasSubstr;
    using ::testing::Not;
    std::ofstream(folder_ / "kernel.ptx") << RetargetPtx(ptx, target);
    ASSERT_TRUE(Run(absl::StrFormat("ptxas -v -arch=%s kernel.ptx", target))) << Read("log");
    // This is how it reports wgmma that it had to serialize, and an ignored setmaxnreg.
    EXPECT_THAT(Read("log"), Not(HasSubstr("Performance Loss")));
    EXPECT_THAT(Read("log"), Not(HasSubstr("warpgroup.wait is injected")));
    // A few registers may spill, but no array.
    EXPECT_THAT(Read("log"), ContainsRegex(" (0|8|16) bytes stack frame"));
  }

  // This clang knows no recent PTX version, and leaves out the size of a group.
  static std::string AsTheDriverWrites(const std::string& ptx, int group_size) {
    const std::string recent =
        std::regex_replace(ptx, std::regex(R"(\.version .*)"), ".version 8.4");
    return std::regex_replace(recent, std::regex(R"(\.entry [^)]*\))"),
                              absl::StrCat("$& .reqntid ", group_size));
  }

  bool Run(const std::string& command) const {
    return std::system(absl::StrFormat("cd '%s' && %s >log 2>&1", folder_, command).c_str()) == 0;
  }

  std::string Read(const std::string& name) const {
    std::ifstream file(folder_ / name);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  const std::filesystem::path folder_ =
      absl::StrCat(::testing::TempDir(), "rooftune_ptx_", getpid());
};

}  // namespace rooftune

#endif  // ROOFTUNE_TESTS_SUPPORT_PTX_FIXTURE_H_
