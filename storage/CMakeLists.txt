rooftune_library(storage DEPS rooftune_proto SQLite::SQLite3 absl::synchronization)
