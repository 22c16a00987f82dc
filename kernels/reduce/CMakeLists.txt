rooftune_library(reduce INSTALL DEPS rooftune_core)
