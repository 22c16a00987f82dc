pkg_check_modules(HTTP REQUIRED IMPORTED_TARGET cpp-httplib prometheus-cpp-core)
rooftune_library(http DEPS rooftune_services rooftune_display PkgConfig::HTTP OpenSSL::SSL)
