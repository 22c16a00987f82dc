// What a device's measured limits say of a problem.
#ifndef ROOFTUNE_KERNELS_PROBE_ROOFLINE_H_
#define ROOFTUNE_KERNELS_PROBE_ROOFLINE_H_

#include "kernels/core/problem.h"
#include "rooftune/v1/record.pb.h"

namespace rooftune {

// An efficiency above this means that a probe or a timing is wrong.
inline constexpr double kImplausibleEfficiency = 1.05;

// Keeps the better of each figure.
void MergeRoofline(const v1::Roofline& from, v1::Roofline& into);

// How many sets of operands a timing goes round, so that a problem is not served from a cache.
int RotationSets(const Cost& cost);

// For operands that rotate so. A limit that is not measured drops its term.
v1::Bound BoundOf(const Cost& cost, const v1::Roofline& roofline);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_PROBE_ROOFLINE_H_
