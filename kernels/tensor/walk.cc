#include "kernels/tensor/walk.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <thread>

namespace rooftune {
namespace {

// Visits the elements from number `first` up to `last`.
void WalkRange(std::span<const Layout> layouts, int64_t first, int64_t last,
               const std::function<void(const Stretch&)>& visit) {
  const Dims& shape = layouts[0].shape;
  const size_t inner = shape.size() - 1;
  Dims coordinates(shape.size());
  int64_t rest = first;
  for (size_t axis = shape.size(); axis-- > 0;) {
    coordinates[axis] = rest % shape[axis];
    rest /= shape[axis];
  }

  Stretch stretch;
  for (int64_t at = first; at < last; at += stretch.length) {
    stretch.length = std::min(shape[inner] - coordinates[inner], last - at);
    for (size_t i = 0; i < layouts.size(); ++i) {
      stretch.starts[i] = std::inner_product(coordinates.begin(), coordinates.end(),
                                             layouts[i].strides.begin(), layouts[i].offset);
      stretch.strides[i] = layouts[i].strides[inner];
    }
    visit(stretch);

    coordinates[inner] = 0;
    for (size_t axis = inner; axis-- > 0 && ++coordinates[axis] == shape[axis];) {
      coordinates[axis] = 0;
    }
  }
}

}  // namespace

void SortAxes(std::span<Layout> layouts) {
  std::vector<int> order(layouts[0].rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int axis) {
    const int64_t stride = std::abs(layouts[0].strides[axis]);
    return stride == 0 ? std::numeric_limits<int64_t>::max() : stride;
  });
  for (Layout& layout : layouts) {
    const Layout original = layout;
    for (size_t axis = 0; axis < order.size(); ++axis) {
      layout.shape[axis] = original.shape[order[axis]];
      layout.strides[axis] = original.strides[order[axis]];
    }
  }
  MergeAxes(layouts);
  for (Layout& layout : layouts) {
    if (layout.rank() == 0) {
      layout.shape = {1};
      layout.strides = {1};
    }
  }
}

Layout WithoutAxis(Layout layout, int axis) {
  layout.shape.erase(layout.shape.begin() + axis);
  layout.strides.erase(layout.strides.begin() + axis);
  return layout;
}

void ForEachStretch(std::vector<Layout> layouts, const std::function<void(const Stretch&)>& visit) {
  if (layouts[0].empty()) return;
  for (int axis = 0; axis < layouts[0].rank(); ++axis) {
    if (layouts[0].strides[axis] != 0) continue;
    for (Layout& layout : layouts) {
      layout.shape[axis] = 1;
    }
  }
  SortAxes(layouts);

  constexpr int64_t kLeastPerThread = int64_t{1} << 20;
  const int64_t elements = layouts[0].elements();
  const int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  const int64_t parts = std::clamp<int64_t>(elements / kLeastPerThread, 1, cores);
  const auto walk_part = [&](int64_t part) {
    WalkRange(layouts, elements * part / parts, elements * (part + 1) / parts, visit);
  };
  std::vector<std::jthread> helpers;
  for (int64_t part = 1; part < parts; ++part) {
    helpers.emplace_back(walk_part, part);
  }
  walk_part(0);
}

}  // namespace rooftune
