rooftune_library(matmul INSTALL DEPS rooftune_core)
