add_executable(rooftune-sweep main.cc patterns.cc)
target_link_libraries(rooftune-sweep PRIVATE rooftune_test_support CLI11::CLI11)
