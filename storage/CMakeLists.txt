rooftune_library(storage DEPS rooftune_proto SQLite::SQLite3 PostgreSQL::PostgreSQL absl::synchronization)
