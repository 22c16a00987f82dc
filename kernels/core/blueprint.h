// Blueprints and their canonical text.
#ifndef ROOFTUNE_KERNELS_CORE_BLUEPRINT_H_
#define ROOFTUNE_KERNELS_CORE_BLUEPRINT_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "rooftune/v1/plan.pb.h"

namespace rooftune {

// A blueprint's parameters, by name.
using Settings = std::map<std::string, int>;

v1::Blueprint MakeBlueprint(std::string_view routine, const Settings& settings);
Settings SettingsOf(const v1::Blueprint& blueprint);

// "matmul_tiled(tile_m=128,tile_n=64)", or the routine's name alone if it has no parameters.
std::string BlueprintText(const v1::Blueprint& blueprint);

// Reads BlueprintText's form. Only Routine::Prepare can tell whether the result makes sense.
absl::StatusOr<v1::Blueprint> ParseBlueprint(std::string_view text);

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_CORE_BLUEPRINT_H_
