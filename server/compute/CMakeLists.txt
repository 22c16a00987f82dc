rooftune_library(compute DEPS rooftune_tuner absl::flat_hash_map)
