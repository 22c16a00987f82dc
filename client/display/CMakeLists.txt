rooftune_library(display DEPS rooftune_rpc absl::time)
