// Builds a LaunchPlan.
#ifndef ROOFTUNE_KERNELS_CORE_PLAN_BUILDER_H_
#define ROOFTUNE_KERNELS_CORE_PLAN_BUILDER_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/blueprint.h"
#include "kernels/tensor/dtype.h"
#include "rooftune/v1/plan.pb.h"

namespace rooftune {

// The version of the LaunchPlan message's meaning. A library refuses plans of another version.
inline constexpr int kPlanVersion = 1;

// The bits that a kernel may set in its error word.
inline constexpr uint32_t kErrorWaitTimedOut = 1;
inline constexpr uint32_t kErrorIndexOutOfRange = 2;

// The size of a tensor map, and the most that one kernel takes.
inline constexpr int kTensorMapBytes = 128;
inline constexpr int kMostTensorMaps = 5;

// A program's macros. Sizes do not belong here but among the arguments, so that few programs
// serve many problems.
class Defines {
 public:
  Defines() = default;

  // Defines each parameter in upper case: tile_m becomes TILE_M.
  explicit Defines(const Settings& settings);

  Defines& Set(const std::string& name, int64_t value);
  Defines& Set(const std::string& name, const std::string& token);
  Defines& SetDType(const std::string& name, DType dtype);  // For dtype.cl's macros.

 private:
  friend class PlanBuilder;
  std::map<std::string, std::string> macros_;
};

// A kernel argument.
class Arg {
 public:
  // An integer is passed as an index_t.
  Arg(int64_t index) : indices_{index} {}  // NOLINT(google-explicit-constructor)

  static Arg Input(int number);
  static Arg Output(int number);

  // A `global uint*` in which a kernel sets the kError bits.
  static Arg ErrorWord();

  // A struct that holds nothing but index_t members and arrays, passed by value.
  static Arg Indices(std::span<const int64_t> values);

  // A value of any other type, such as a float or a uint.
  template <typename T>
  static Arg Constant(const T& value) {
    return Bytes(std::as_bytes(std::span(&value, 1)));
  }
  static Arg Bytes(std::span<const std::byte> bytes);

 private:
  friend class PlanBuilder;
  Arg() = default;

  v1::Argument argument_;  // Unset for indices, whose width is not known yet.
  std::vector<int64_t> indices_;
};

// One launch. All launches are one-dimensional; one of no groups is left out.
struct Kernel {
  int program = 0;  // From AddProgram.
  std::string name;
  int64_t groups = 1;
  int group_size = 1;
  int64_t local_memory_bytes = 0;  // Of its static `local` arrays.
  std::vector<Arg> args;
  std::vector<v1::TensorMap> tensor_maps = {};
};

// kIgnore asks for the variant that an odd length would get, which may be compiled already. A
// routine is free to use alignment all the same.
enum class Alignment { kUse, kIgnore };

// Collects programs, scratch buffers and launches. Build checks them against the device's limits,
// so a routine need not, and picks 32- or 64-bit addressing.
class PlanBuilder {
 public:
  // `device` must outlive the builder.
  explicit PlanBuilder(const v1::DeviceInfo& device, Alignment alignment = Alignment::kUse)
      : device_(device), alignment_(alignment) {}

  const v1::DeviceInfo& device() const { return device_; }
  bool uses_alignment() const { return alignment_ == Alignment::kUse; }

  // `source` is an embedded .cl file. See Program.ptx_target for the last parameter.
  int AddProgram(std::string_view source, Defines defines, std::string ptx_target = "");
  // The same, with generated text in place of the line "#pragma rooftune generated" of `source`.
  int AddGeneratedProgram(std::string_view source, std::string_view generated, Defines defines,
                          std::string ptx_target = "");

  // A temporary buffer of `elements` of `dtype`, with undefined contents.
  Arg AddScratch(DType dtype, int64_t elements);

  void Launch(Kernel kernel);

  // Indices get 64 bits if `wide` is set, or if a scratch buffer, a grid or an argument needs it.
  // Fails with Unavailable. The plan's problem and blueprint are left for the caller to fill in.
  absl::StatusOr<v1::LaunchPlan> Build(bool wide) const;

  // The most elements that 32-bit indices are used for. The spare bit lets a kernel step
  // past the end before it compares.
  static constexpr int64_t kNarrowLimit = int64_t{1} << 30;

 private:
  struct PendingProgram {
    std::string source;
    Defines defines;
    std::string ptx_target;
  };

  absl::Status CheckLimits() const;
  bool NeedsWideIndices() const;
  v1::Program BuildProgram(const PendingProgram& pending, bool wide) const;
  static v1::Argument BuildArgument(const Arg& arg, bool wide);

  const v1::DeviceInfo& device_;
  Alignment alignment_;
  std::vector<PendingProgram> programs_;
  std::vector<std::pair<DType, int64_t>> scratch_;
  std::vector<Kernel> kernels_;
};

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_CORE_PLAN_BUILDER_H_
