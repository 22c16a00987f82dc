// Repeated fields as spans, which their iterators are too old to convert to by themselves.
#ifndef ROOFTUNE_PROTO_SPANS_H_
#define ROOFTUNE_PROTO_SPANS_H_

#include <span>

#include "google/protobuf/repeated_field.h"

namespace rooftune {

template <typename T>
std::span<const T> SpanOf(const google::protobuf::RepeatedField<T>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

}  // namespace rooftune

#endif  // ROOFTUNE_PROTO_SPANS_H_
