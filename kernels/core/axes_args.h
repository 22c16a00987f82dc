// The host's side of tensor/axes.cl.
#ifndef ROOFTUNE_KERNELS_CORE_AXES_ARGS_H_
#define ROOFTUNE_KERNELS_CORE_AXES_ARGS_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "kernels/core/plan_builder.h"
#include "kernels/tensor/layout.h"

namespace rooftune {

using AxesFields = std::array<int64_t, 1 + kMaxRank>;

// The members of a `Shape`. Sizes of 0 are sent as 1, so that a kernel may divide by them.
inline AxesFields ShapeFields(const Layout& layout) {
  AxesFields fields{};
  fields.fill(1);
  fields[0] = std::max(layout.rank(), 1);
  std::transform(layout.shape.rbegin(), layout.shape.rend(), fields.begin() + 1,
                 [](int64_t size) { return std::max<int64_t>(size, 1); });
  return fields;
}

// The members of a `Mapping`.
inline AxesFields MappingFields(const Layout& layout) {
  AxesFields fields{layout.offset};
  std::copy(layout.strides.rbegin(), layout.strides.rend(), fields.begin() + 1);
  return fields;
}

inline Arg ShapeArg(const Layout& layout) { return Arg::Indices(ShapeFields(layout)); }

inline Arg MappingArg(const Layout& layout) { return Arg::Indices(MappingFields(layout)); }

// A struct of shapes and mappings, followed by single indices.
inline Arg StructArg(std::initializer_list<AxesFields> axes,
                     std::initializer_list<int64_t> indices) {
  std::vector<int64_t> members;
  for (const AxesFields& fields : axes) {
    members.insert(members.end(), fields.begin(), fields.end());
  }
  members.insert(members.end(), indices);
  return Arg::Indices(members);
}

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_CORE_AXES_ARGS_H_
