#include "kernels/reduce/key.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/core/key.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {

std::string FoldKind::Text() const {
  return absl::StrFormat("%s %s %s %s%s", name, DTypeName(input), DTypeName(accumulation),
                         DTypeName(output), writes_indices ? " indices" : "");
}

ReduceKey ReduceKey::Of(FoldKind kind, const FoldShape& shape, int64_t k) {
  return {.kind = std::move(kind),
          .interleaved = shape.interleaved(),
          .length = Anchor(shape.length()),
          .stride = Anchor(std::abs(shape.run_stride())),
          .count = Anchor(shape.count()),
          .k = Anchor(k)};
}

std::string ReduceKey::Text() const {
  return KeyText(kind.Text() + (interleaved ? " columns" : " rows"),
                 {{"length", length}, {"stride", stride}, {"count", count}, {"k", k}});
}

std::string SumKey::Text() const {
  return KeyText(kind.Text() + " whole", {{"elements", elements}});
}

double ReduceCost::operations() const {
  return static_cast<double>(reduce_count * std::max<int64_t>(reduce_len - 1, 0)) *
         operations_per_element;
}

}  // namespace rooftune
