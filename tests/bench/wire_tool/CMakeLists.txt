add_executable(rooftune-wire main.cc)
target_link_libraries(rooftune-wire PRIVATE rooftune_client)
