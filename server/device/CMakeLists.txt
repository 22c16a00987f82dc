rooftune_library(device DEPS rooftune_runtime absl::time)
