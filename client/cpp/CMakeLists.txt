rooftune_library(client INSTALL DEPS rooftune_rpc OpenSSL::Crypto)
