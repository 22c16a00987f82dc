// The protos' enums by their short names: "max_abs" for FOLD_MAX_ABS.
#ifndef ROOFTUNE_CLIENT_DISPLAY_NAMES_H_
#define ROOFTUNE_CLIENT_DISPLAY_NAMES_H_

#include <google/protobuf/generated_enum_reflection.h>

#include <string>

#include "absl/status/statusor.h"
#include "proto/status_macros.h"

namespace rooftune::display {

std::string EnumName(const google::protobuf::EnumDescriptor& type, int value);

// Every name, with commas between.
std::string EnumNames(const google::protobuf::EnumDescriptor& type);

absl::StatusOr<int> EnumValue(const google::protobuf::EnumDescriptor& type,
                              const std::string& name);

template <typename Enum>
std::string Name(Enum value) {
  return EnumName(*google::protobuf::GetEnumDescriptor<Enum>(), value);
}

// Takes any letter case. An empty name is the value 0, which stands for the default.
template <typename Enum>
absl::StatusOr<Enum> Parse(const std::string& name) {
  RT_ASSIGN_OR_RETURN(const int value,
                      EnumValue(*google::protobuf::GetEnumDescriptor<Enum>(), name));
  return static_cast<Enum>(value);
}

}  // namespace rooftune::display

#endif  // ROOFTUNE_CLIENT_DISPLAY_NAMES_H_
