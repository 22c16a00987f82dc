rooftune_library(cli DEPS rooftune_client rooftune_display)

add_executable(rooftune main.cc)
target_link_libraries(rooftune PRIVATE rooftune_cli CLI11::CLI11)
target_compile_definitions(rooftune PRIVATE ROOFTUNE_VERSION="${PROJECT_VERSION}")
target_compile_options(rooftune PRIVATE -O0)  # It only parses flags, and CLI11 is slow to optimize.
install(TARGETS rooftune COMPONENT programs)
