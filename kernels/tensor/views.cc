#include "kernels/tensor/views.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/tensor/arithmetic.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// Adds the slice of an axis of `size` and `stride` to `view`.
absl::Status AppendSlice(const Slice& slice, int64_t size, int64_t stride, Layout& view) {
  const int64_t step = std::clamp(slice.step.value_or(1), -kMaxElements, kMaxElements);
  if (step == 0) return absl::InvalidArgumentError("a slice's step cannot be 0");
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto resolve = [&](std::optional<int64_t> bound, int64_t absent) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, lowest, highest) : absent;
  };
  const int64_t start = resolve(slice.start, step > 0 ? lowest : highest);
  const int64_t stop = resolve(slice.stop, step > 0 ? highest : lowest);
  const int64_t distance = step > 0 ? stop - start : start - stop;
  const int64_t count = CeilDiv(std::max<int64_t>(distance, 0), std::abs(step));

  view.shape.push_back(count);
  view.strides.push_back(count > 1 ? stride * step : stride);
  if (count > 0) view.offset += start * stride;
  return absl::OkStatus();
}

// Replaces a size of -1, and checks that the shape holds the layout's elements.
absl::StatusOr<Layout> ResolveShape(const Layout& layout, std::span<const int64_t> requested) {
  Dims shape(requested.begin(), requested.end());
  const auto unknown = std::ranges::find(shape, -1);
  if (std::ranges::count(shape, -1) > 1) {
    return absl::InvalidArgumentError(
        absl::StrFormat("shape %s has more than one size of -1", ShapeText(requested)));
  }
  if (unknown != shape.end()) *unknown = 1;
  RT_ASSIGN_OR_RETURN(const Layout known, Layout::RowMajor(layout.dtype, shape));
  const bool ambiguous = unknown != shape.end() && known.empty();
  if (unknown != shape.end() && !ambiguous) *unknown = layout.elements() / known.elements();
  if (ambiguous || Product(shape) != layout.elements()) {
    return absl::InvalidArgumentError(absl::StrFormat("cannot reshape %s (%d elements) to %s",
                                                      ShapeText(layout.shape), layout.elements(),
                                                      ShapeText(requested)));
  }
  return Layout::RowMajor(layout.dtype, shape);
}

}  // namespace

absl::StatusOr<Layout> SwapDims(const Layout& layout, int first, int second) {
  RT_ASSIGN_OR_RETURN(first, NormalizeAxis(first, layout.rank()));
  RT_ASSIGN_OR_RETURN(second, NormalizeAxis(second, layout.rank()));
  Layout view = layout;
  std::swap(view.shape[first], view.shape[second]);
  std::swap(view.strides[first], view.strides[second]);
  return view;
}

absl::StatusOr<Layout> Permute(const Layout& layout, std::span<const int> axes) {
  const auto no_permutation = [&] {
    return absl::InvalidArgumentError(
        absl::StrFormat("axes (%s) do not name each of the %d axes of shape %s once",
                        absl::StrJoin(axes, ", "), layout.rank(), ShapeText(layout.shape)));
  };
  if (axes.size() != layout.shape.size()) return no_permutation();
  Layout view{.dtype = layout.dtype, .offset = layout.offset};
  unsigned seen = 0;
  for (const int given : axes) {
    RT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, layout.rank()));
    if ((seen >> axis & 1) != 0) return no_permutation();
    seen |= 1U << axis;
    view.shape.push_back(layout.shape[axis]);
    view.strides.push_back(layout.strides[axis]);
  }
  return view;
}

absl::StatusOr<Layout> Expand(const Layout& layout, std::span<const int64_t> shape) {
  const auto no_broadcast = [&] {
    return absl::InvalidArgumentError(
        absl::StrFormat("cannot expand shape %s to %s", ShapeText(layout.shape), ShapeText(shape)));
  };
  if (shape.size() < layout.shape.size()) return no_broadcast();
  const size_t added = shape.size() - layout.shape.size();
  Layout view{layout.dtype, Dims(shape.begin(), shape.end()), Dims(shape.size()), layout.offset};
  for (int axis = 0; axis < layout.rank(); axis++) {
    int64_t& size = view.shape[added + axis];
    if (size == -1) size = layout.shape[axis];
    if (size == layout.shape[axis]) {
      view.strides[added + axis] = layout.strides[axis];
    } else if (layout.shape[axis] != 1) {
      return no_broadcast();
    }
  }
  RT_RETURN_IF_ERROR(Layout::RowMajor(view.dtype, view.shape).status());
  return view;
}

absl::StatusOr<Layout> Index(const Layout& layout, std::span<const Subscript> subscripts) {
  int64_t named = 0;
  int64_t ellipses = 0;
  for (const Subscript& subscript : subscripts) {
    if (std::holds_alternative<Ellipsis>(subscript)) {
      ellipses++;
    } else if (!std::holds_alternative<NewAxis>(subscript)) {
      named++;
    }
  }
  if (ellipses > 1) return absl::InvalidArgumentError("an index can have only one ellipsis");
  if (named > layout.rank()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%d indices are too many for shape %s", named, ShapeText(layout.shape)));
  }

  Layout view{.dtype = layout.dtype, .offset = layout.offset};
  int axis = 0;
  const auto keep_axes = [&](int64_t count) {
    for (; count > 0; count--, axis++) {
      view.shape.push_back(layout.shape[axis]);
      view.strides.push_back(layout.strides[axis]);
    }
  };
  for (const Subscript& subscript : subscripts) {
    if (const auto* at = std::get_if<int64_t>(&subscript)) {
      const int64_t size = layout.shape[axis];
      if (*at < -size || *at >= size) {
        return absl::InvalidArgumentError(
            absl::StrFormat("index %d is out of range for axis %d of size %d", *at, axis, size));
      }
      view.offset += (*at < 0 ? *at + size : *at) * layout.strides[axis++];
    } else if (const auto* slice = std::get_if<Slice>(&subscript)) {
      RT_RETURN_IF_ERROR(AppendSlice(*slice, layout.shape[axis], layout.strides[axis], view));
      axis++;
    } else if (std::holds_alternative<NewAxis>(subscript)) {
      view.shape.push_back(1);
      view.strides.push_back(0);
    } else {
      keep_axes(layout.rank() - named);
    }
  }
  keep_axes(layout.rank() - axis);
  RT_ASSIGN_OR_RETURN(Layout dense, Layout::RowMajor(view.dtype, view.shape));
  return view.empty() ? dense : view;
}

absl::StatusOr<std::optional<Layout>> Reshape(const Layout& layout,
                                              std::span<const int64_t> shape) {
  RT_ASSIGN_OR_RETURN(Layout view, ResolveShape(layout, shape));
  if (view.empty()) return view;
  view.offset = layout.offset;

  // Each evenly strided run of the old axes must be cut into whole new axes.
  Layout runs = layout;
  MergeAxes({&runs, 1});
  int run = runs.rank();
  int64_t left = 1;
  int64_t stride = 1;
  for (int axis = view.rank() - 1; axis >= 0; axis--) {
    if (left == 1 && run > 0 && view.shape[axis] > 1) {
      run--;
      left = runs.shape[run];
      stride = runs.strides[run];
    }
    if (left % view.shape[axis] != 0) return std::nullopt;
    view.strides[axis] = stride;
    stride *= view.shape[axis];
    left /= view.shape[axis];
  }
  return view;
}

}  // namespace rooftune
