#include "tests/fuzz/invariants.h"

#include <cmath>
#include <cstdlib>
#include <iostream>

#include "tests/support/kernel_harness.h"

namespace rooftune {

void Require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << "broken: " << what << "\n";
  std::abort();
}

void CheckWithin(const Layout& layout, int64_t buffer_bytes) {
  Require(layout.rank() <= kMaxRank && layout.elements() <= kMaxElements, layout.Text());
  if (layout.empty()) return;
  __int128 first = layout.offset;
  __int128 last = layout.offset;
  for (int axis = 0; axis < layout.rank(); axis++) {
    (layout.strides[axis] < 0 ? first : last) +=
        __int128{layout.strides[axis]} * (layout.shape[axis] - 1);
  }
  Require(first >= 0 && (last + 1) * SizeOf(layout.dtype) <= buffer_bytes, layout.Text());
}

void CheckProblem(const Problem& problem) {
  const std::string text = problem.Text();
  for (const auto& again : {ParseProblem(text), ProblemFromProto(problem.ToProto())}) {
    Require(again.ok() && (*again)->Text() == text && (*again)->Key() == problem.Key(), text);
  }
  for (const std::vector<Layout>* layouts : {&problem.inputs(), &problem.outputs()}) {
    for (const Layout& layout : *layouts) {
      CheckWithin(layout, layout.buffer_bytes());
    }
  }
  const Cost cost = problem.cost();
  Require(cost.operations >= 0 && cost.bytes() >= 0 && std::isfinite(cost.operations), text);

  v1::DeviceInfo cpu = A100Info();
  cpu.set_kind(v1::DEVICE_KIND_CPU);
  cpu.set_simd_bytes(32);
  cpu.clear_compute_capability();
  for (const v1::DeviceInfo& device : {H100Info(), A100Info(), cpu}) {
    for (const v1::Blueprint& guess : Catalog::Standard().Infer(problem, device)) {
      const auto plan = Catalog::Standard().Prepare(problem, device, guess);
      if (!plan.ok()) continue;
      for (const int64_t bytes : plan->scratch_bytes()) {
        Require(bytes >= 0, text);
      }
    }
  }
}

}  // namespace rooftune
