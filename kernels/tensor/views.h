// Other ways to see the same buffer. Each follows NumPy, and takes negative axes.
#ifndef ROOFTUNE_KERNELS_TENSOR_VIEWS_H_
#define ROOFTUNE_KERNELS_TENSOR_VIEWS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "absl/status/statusor.h"
#include "kernels/tensor/layout.h"

namespace rooftune {

absl::StatusOr<Layout> SwapDims(const Layout& layout, int first, int second);
absl::StatusOr<Layout> Permute(const Layout& layout, std::span<const int> axes);

// Broadcasts to `shape`, in which -1 keeps a size.
absl::StatusOr<Layout> Expand(const Layout& layout, std::span<const int64_t> shape);

// Python's start:stop:step.
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  std::optional<int64_t> step;
};
struct NewAxis {};
struct Ellipsis {};
using Subscript = std::variant<int64_t, Slice, NewAxis, Ellipsis>;

absl::StatusOr<Layout> Index(const Layout& layout, std::span<const Subscript> subscripts);

// One size may be -1. Returns nullopt if the shape fits but no view has it, so it takes a copy.
absl::StatusOr<std::optional<Layout>> Reshape(const Layout& layout, std::span<const int64_t> shape);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_TENSOR_VIEWS_H_
