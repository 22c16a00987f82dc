add_executable(rooftune-replay main.cc)
target_link_libraries(rooftune-replay PRIVATE rooftune_tuner)
