rooftune_library(probe DEPS rooftune_core)
