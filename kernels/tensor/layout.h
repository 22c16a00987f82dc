// Where a tensor's elements lie in its buffer.
#ifndef ROOFTUNE_KERNELS_TENSOR_LAYOUT_H_
#define ROOFTUNE_KERNELS_TENSOR_LAYOUT_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/tensor/dtype.h"
#include "rooftune/v1/problem.pb.h"

namespace rooftune {

inline constexpr int kMaxRank = 8;

// No shape or buffer has more elements, so index arithmetic on a valid layout cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

using Dims = absl::InlinedVector<int64_t, kMaxRank>;

// Element i is at `offset + dot(i, strides)`, counted in elements. Strides may be negative. Two
// elements share an address only through a stride of 0. Buffers start 128-byte aligned.
//
// The factories validate, and every view of a valid layout (views.h) is valid.
struct Layout {
  static absl::StatusOr<Layout> RowMajor(DType dtype, std::span<const int64_t> shape);
  static absl::StatusOr<Layout> FromProto(const v1::Layout& proto);

  // Reads "8x512x64", "8x512x64.T", "scalar", or "512x128@130,1+4" (strides, then an offset).
  static absl::StatusOr<Layout> Parse(DType dtype, std::string_view text);

  v1::Layout ToProto() const;

  // The shortest text that Parse reads back.
  std::string Text() const;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const;
  bool empty() const { return elements() == 0; }

  // Elements with an address of their own: broadcast axes count once.
  int64_t distinct_elements() const;

  // The size of the smallest buffer that holds it.
  int64_t buffer_bytes() const;

  // Whether the elements follow each other in row-major order, from any offset.
  bool IsRowMajor() const;

  // The most elements, a power of two up to `limit`, that one aligned vector access can take
  // along `axis`: the axis has stride 1, and every row along it starts at a multiple of the
  // result. The axis's own length may leave a shorter tail.
  int AlignedWidth(int axis, int limit) const;

  // A layout of the same rank and kind with other sizes. It keeps the order and signs of the
  // strides, broadcasts, which axes are dense, and the alignment of the gaps and of the offset.
  // Dense strides keep their alignment too if each size keeps its remainder by 16.
  Layout Resized(std::span<const int64_t> new_shape) const;

  bool operator==(const Layout&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Layout& layout) {
    return Hash::combine(std::move(hash), layout.dtype, layout.shape, layout.strides,
                         layout.offset);
  }

  DType dtype = v1::DTYPE_UNSPECIFIED;
  Dims shape;
  Dims strides;
  int64_t offset = 0;
};

int64_t Product(std::span<const int64_t> sizes);

// "8x512x64", or "scalar".
std::string ShapeText(std::span<const int64_t> shape);

// Turns an axis that may count from the end into one from 0 to rank - 1.
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank);

// NumPy's broadcasting rule.
absl::StatusOr<Dims> BroadcastShapes(std::span<const int64_t> a, std::span<const int64_t> b);

// Rewrites layouts of one shape with as few axes as possible, keeping the row-major order of
// their elements: drops axes of size 1, and joins neighbours that every layout steps through
// evenly.
void MergeAxes(std::span<Layout> layouts);

// The buffer index of the element that is number `position` in row-major order.
int64_t AddressOf(const Layout& layout, int64_t position);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_TENSOR_LAYOUT_H_
