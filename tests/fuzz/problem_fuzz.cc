// Workload files, and kernel ids.
#include "kernels/catalog/problems.h"
#include "kernels/core/blueprint.h"
#include "tests/fuzz/invariants.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace rooftune;
  const std::string text(TextOf(data, size));
  for (const WorkloadLine& line : ParseWorkload(text)) {
    if (line.problem.ok()) CheckProblem(**line.problem);
  }
  if (const auto blueprint = ParseBlueprint(text); blueprint.ok()) {
    const std::string id = BlueprintText(*blueprint);
    Require(BlueprintText(ParseBlueprint(id).value()) == id, id);
  }
  return 0;
}
