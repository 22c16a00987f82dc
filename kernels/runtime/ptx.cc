#include "kernels/runtime/ptx.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "kernels/core/failure.h"
#include "kernels/core/plan_builder.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// OpenCL passes a launch's geometry in registers that NVIDIA does not document. These three were
// found by experiment, so any other is refused, and every kernel is verified after the edit.
absl::Status ReplaceEnvironmentRegisters(std::string& ptx) {
  constexpr std::string_view kPrefix = "%envreg";
  for (size_t at = ptx.find(kPrefix); at != std::string::npos; at = ptx.find(kPrefix, at)) {
    const size_t length = ptx.find_first_not_of("0123456789", at + kPrefix.size()) - at;
    const std::string name = ptx.substr(at, length);
    if (name == "%envreg0" || name == "%envreg3") {
      ptx.replace(at, length, "0");  // The offsets of the group and global ids.
    } else if (name == "%envreg6") {
      ptx.replace(at, length, "%nctaid.x");
    } else {
      return Unavailable("the kernel reads " + name + ", which a CUDA launch does not set");
    }
  }
  return absl::OkStatus();
}

// ".param .u64 .ptr .global .align 4 x" becomes ".param .u64 x".
absl::Status RemovePointerAttributes(std::string& ptx) {
  constexpr std::string_view kGlobal = ".ptr .global .align ";
  for (size_t at = ptx.find(".ptr ."); at != std::string::npos; at = ptx.find(".ptr .", at)) {
    if (ptx.compare(at, kGlobal.size(), kGlobal) != 0) {
      return Unavailable("the kernel has a local or constant argument, which CUDA cannot pass");
    }
    ptx.erase(at, ptx.find(' ', at + kGlobal.size()) + 1 - at);
  }
  return absl::OkStatus();
}

// For each kernel with the mark of take_launchers_maps (matmul/tma.cl).
void AddTensorMapsParameter(std::string& ptx) {
  constexpr std::string_view kMark = "//launchers_maps ";
  for (size_t mark = ptx.find(kMark); mark != std::string::npos; mark = ptx.find(kMark, mark)) {
    ptx.erase(mark, kMark.size());
    ptx.insert(ptx.find(')', ptx.rfind(".entry ", mark)),
               absl::StrCat(", .param .align 64 .b8 launchers_maps[",
                            kMostTensorMaps * kTensorMapBytes, "]"));
  }
}

bool ContainsAny(std::string_view line, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return line.find(word) != line.npos; });
}

// Under CUDA a kernel never writes a tensor map, and reads them only from its parameters.
bool MayTouchGlobalMemory(std::string_view line) {
  if (ContainsAny(line, {"call"})) return true;
  if (!ContainsAny(line, {"["}) || ContainsAny(line, {".prefetch.", "tensormap"})) return false;
  return ContainsAny(line, {".global"}) || !ContainsAny(line, {".param", ".shared", ".local"});
}

// The start of the line before which a kernel waits. That is its one mark, unless the compiler has
// moved an access ahead of it, and else the latest line that every work-item passes before any.
size_t PlaceOfWait(std::string_view body) {
  constexpr std::string_view kMark = "//await_earlier_kernels";
  const bool marked_once = body.find(kMark) == body.rfind(kMark);
  size_t first_branch = body.npos;
  for (size_t at = 0; at < body.size();) {
    const std::string_view line = body.substr(at, body.find('\n', at) - at);
    if (marked_once && ContainsAny(line, {kMark})) return at;
    if (MayTouchGlobalMemory(line)) return std::min(at, first_branch);
    if (ContainsAny(line, {"bra", "brx", "ret", "exit", "tensormap", ":", "{", "}"}))
      first_branch = std::min(at, first_branch);
    at += line.size() + 1;
  }
  return first_branch == body.npos ? 0 : first_branch;
}

void AddDependentLaunch(std::string& ptx) {
  // A non-coherent load promises that its data is constant for the kernel's whole life, so the
  // assembler may move it ahead of the wait.
  absl::StrReplaceAll({{"ld.global.nc", "ld.global"}}, &ptx);
  for (size_t at = ptx.find(".entry "); at != std::string::npos; at = ptx.find(".entry ", at)) {
    at = ptx.find('{', at);
    if (at == std::string::npos) return;
    at++;
    // Letting the next kernel start any sooner is slower: its groups crowd onto a few idle units.
    ptx.insert(at + PlaceOfWait(std::string_view(ptx).substr(at, ptx.find(".entry ", at) - at)),
               "\tgriddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;\n");
  }
}

}  // namespace

std::string RetargetPtx(const std::string& ptx, const std::string& target) {
  std::string edited = absl::StrReplaceAll(ptx, {{absl::StrCat("//", target, " "), ""}});
  const size_t start = edited.find("sm_", edited.find("\n.target "));
  if (start == std::string::npos) return edited;
  return edited.replace(start, edited.find_first_of(", \n", start) - start, target);
}

absl::StatusOr<std::string> PtxForCuda(std::string ptx, bool dependent_launch) {
  RT_RETURN_IF_ERROR(ReplaceEnvironmentRegisters(ptx));
  RT_RETURN_IF_ERROR(RemovePointerAttributes(ptx));
  AddTensorMapsParameter(ptx);
  if (dependent_launch) AddDependentLaunch(ptx);
  return ptx;
}

}  // namespace rooftune
