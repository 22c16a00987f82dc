add_executable(rooftune-swarm main.cc)
target_link_libraries(rooftune-swarm PRIVATE rooftune_client absl::time)
