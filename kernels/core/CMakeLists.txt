rooftune_library(core INSTALL DEPS rooftune_tensor absl::cord xxhash)
add_dependencies(rooftune_core rooftune_embedded_kernels)
