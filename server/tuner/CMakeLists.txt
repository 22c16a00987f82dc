rooftune_library(tuner DEPS rooftune_worker rooftune_storage rooftune_rpc spdlog::spdlog
                            absl::cleanup absl::flat_hash_map)
