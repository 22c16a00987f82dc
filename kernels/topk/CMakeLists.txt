rooftune_library(topk INSTALL DEPS rooftune_reduce)
