// The CLI's .npy reader.
#include "client/cli/npy.h"
#include "tests/fuzz/invariants.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace rooftune;
  const absl::StatusOr<cli::NpyArray> array = cli::ParseNpy(std::string(TextOf(data, size)));
  if (!array.ok()) return 0;
  if (const auto layout = Layout::RowMajor(array->dtype, array->shape); layout.ok()) {
    Require(layout->elements() * SizeOf(array->dtype) == std::ssize(array->data), "its length");
    const auto again = cli::ParseNpy(cli::NpyHeader(array->dtype, array->shape) + array->data);
    Require(again.ok() && again->shape == array->shape && again->data == array->data,
            "a round trip");
  }
  return 0;
}
