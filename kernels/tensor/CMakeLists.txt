rooftune_library(tensor INSTALL DEPS rooftune_proto absl::inlined_vector)
