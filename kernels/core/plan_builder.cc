#include "kernels/core/plan_builder.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/core/failure.h"
#include "kernels/core/hash.h"
#include "proto/status_macros.h"

namespace rooftune {

Defines::Defines(const Settings& settings) {
  for (const auto& [name, value] : settings) {
    Set(absl::AsciiStrToUpper(name), value);
  }
}

Defines& Defines::Set(const std::string& name, int64_t value) {
  return Set(name, absl::StrCat(value));
}

Defines& Defines::Set(const std::string& name, const std::string& token) {
  macros_[name] = token;
  return *this;
}

Defines& Defines::SetDType(const std::string& name, DType dtype) {
  return Set(name, DTypeName(dtype));
}

Arg Arg::Input(int number) {
  Arg arg;
  arg.argument_.set_input(number);
  return arg;
}

Arg Arg::Output(int number) {
  Arg arg;
  arg.argument_.set_output(number);
  return arg;
}

Arg Arg::ErrorWord() {
  Arg arg;
  arg.argument_.set_error_word(true);
  return arg;
}

Arg Arg::Indices(std::span<const int64_t> values) {
  Arg arg;
  arg.indices_.assign(values.begin(), values.end());
  return arg;
}

Arg Arg::Bytes(std::span<const std::byte> bytes) {
  Arg arg;
  arg.argument_.set_constant(bytes.data(), bytes.size());
  return arg;
}

int PlanBuilder::AddProgram(std::string_view source, Defines defines, std::string ptx_target) {
  programs_.push_back({std::string(source), std::move(defines), std::move(ptx_target)});
  return static_cast<int>(programs_.size()) - 1;
}

int PlanBuilder::AddGeneratedProgram(std::string_view source, std::string_view generated,
                                     Defines defines, std::string ptx_target) {
  constexpr std::string_view kMarker = "#pragma rooftune generated";
  std::string whole(source);
  whole.replace(whole.find(kMarker), kMarker.size(), generated);
  return AddProgram(whole, std::move(defines), std::move(ptx_target));
}

Arg PlanBuilder::AddScratch(DType dtype, int64_t elements) {
  Arg arg;
  arg.argument_.set_scratch(static_cast<int>(scratch_.size()));
  scratch_.emplace_back(dtype, elements);
  return arg;
}

void PlanBuilder::Launch(Kernel kernel) {
  if (kernel.groups > 0) kernels_.push_back(std::move(kernel));
}

absl::Status PlanBuilder::CheckLimits() const {
  for (const Kernel& kernel : kernels_) {
    if (kernel.group_size > device_.max_group_size()) {
      return Unavailable(absl::StrFormat("%s needs groups of %d, and the device allows %d",
                                         kernel.name, kernel.group_size, device_.max_group_size()));
    }
    if (kernel.local_memory_bytes > device_.local_memory_bytes()) {
      return Unavailable(absl::StrFormat("%s needs %d bytes of local memory, and the device has %d",
                                         kernel.name, kernel.local_memory_bytes,
                                         device_.local_memory_bytes()));
    }
    if (kernel.groups > std::numeric_limits<int32_t>::max()) {
      return Unavailable(absl::StrFormat("%s needs %d groups, and a grid holds 2^31 - 1",
                                         kernel.name, kernel.groups));
    }
  }
  for (const auto& [dtype, elements] : scratch_) {
    if (elements > device_.max_buffer_bytes() / SizeOf(dtype)) {
      return Unavailable(absl::StrFormat(
          "scratch space of %d %s elements is over the device's largest buffer of %d bytes",
          elements, DTypeName(dtype), device_.max_buffer_bytes()));
    }
  }
  return absl::OkStatus();
}

bool PlanBuilder::NeedsWideIndices() const {
  const auto is_wide = [](int64_t count) { return std::abs(count) > kNarrowLimit; };
  for (const Kernel& kernel : kernels_) {
    if (is_wide(kernel.groups * kernel.group_size)) return true;
    for (const Arg& arg : kernel.args) {
      if (std::ranges::any_of(arg.indices_, is_wide)) return true;
    }
  }
  return std::ranges::any_of(scratch_, is_wide, &std::pair<DType, int64_t>::second);
}

v1::Program PlanBuilder::BuildProgram(const PendingProgram& pending, bool wide) const {
  std::string options = absl::StrCat("-cl-std=CL1.2 -DINDEX_BITS=", wide ? 64 : 32,
                                     " -DCOMPUTE_CAPABILITY=", device_.compute_capability());
  for (const auto& [name, token] : pending.defines.macros_) {
    absl::StrAppend(&options, " -D", name, "=", token);
  }
  v1::Program program;
  program.set_hash(HashOf({pending.source, options, pending.ptx_target}));
  program.set_source(pending.source.data(), pending.source.size());
  program.set_options(std::move(options));
  program.set_ptx_target(pending.ptx_target);
  return program;
}

v1::Argument PlanBuilder::BuildArgument(const Arg& arg, bool wide) {
  v1::Argument argument = arg.argument_;
  for (const int64_t& index : arg.indices_) {
    // Hosts and devices are little-endian, so the first four bytes are the 32-bit value.
    argument.mutable_constant()->append(reinterpret_cast<const char*>(&index), wide ? 8 : 4);
  }
  return argument;
}

absl::StatusOr<v1::LaunchPlan> PlanBuilder::Build(bool wide) const {
  RT_RETURN_IF_ERROR(CheckLimits());
  wide = wide || NeedsWideIndices();

  v1::LaunchPlan plan;
  plan.set_version(kPlanVersion);
  *plan.mutable_device() = device_.identity();
  plan.set_wide_addressing(wide);
  for (const auto& [dtype, elements] : scratch_) {
    plan.add_scratch_bytes(elements * SizeOf(dtype));
  }

  std::map<std::string, int> program_numbers;  // By hash: only launched programs, each once.
  std::vector<std::string> variant;
  for (const Kernel& kernel : kernels_) {
    v1::Program program = BuildProgram(programs_[kernel.program], wide);
    variant.push_back(absl::StrCat(program.hash(), kernel.name));
    const auto [numbered, is_new] = program_numbers.emplace(program.hash(), plan.programs_size());
    if (is_new) *plan.add_programs() = std::move(program);

    v1::Launch& launch = *plan.add_launches();
    launch.set_program(numbered->second);
    launch.set_kernel(kernel.name);
    launch.set_groups(kernel.groups);
    launch.set_group_size(kernel.group_size);
    launch.mutable_tensor_maps()->Add(kernel.tensor_maps.begin(), kernel.tensor_maps.end());
    for (const Arg& arg : kernel.args) {
      *launch.add_arguments() = BuildArgument(arg, wide);
    }
  }
  // A kernel that is launched again and again, once for each level of a tree, counts once.
  std::ranges::sort(variant);
  plan.set_variant(HashOf({variant.begin(), std::unique(variant.begin(), variant.end())}));
  return plan;
}

}  // namespace rooftune
