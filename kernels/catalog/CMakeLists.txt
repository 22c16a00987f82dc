rooftune_library(catalog INSTALL DEPS rooftune_matmul)
