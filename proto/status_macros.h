// Early returns for absl::Status and absl::StatusOr.
#ifndef ROOFTUNE_PROTO_STATUS_MACROS_H_
#define ROOFTUNE_PROTO_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"

#define RT_RETURN_IF_ERROR(expression)                            \
  do {                                                            \
    if (absl::Status rt_status = (expression); !rt_status.ok()) { \
      return rt_status;                                           \
    }                                                             \
  } while (false)

// RT_ASSIGN_OR_RETURN(const Layout layout, Layout::FromProto(proto));
#define RT_ASSIGN_OR_RETURN(target, ...) \
  RT_ASSIGN_OR_RETURN_AS(RT_JOIN(rt_status_or_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define RT_ASSIGN_OR_RETURN_AS(holder, target, ...) \
  auto holder = (__VA_ARGS__);                      \
  if (!holder.ok()) {                               \
    return holder.status();                         \
  }                                                 \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)

#define RT_JOIN(a, b) RT_JOIN_EXPANDED(a, b)
#define RT_JOIN_EXPANDED(a, b) a##b

#endif  // ROOFTUNE_PROTO_STATUS_MACROS_H_
