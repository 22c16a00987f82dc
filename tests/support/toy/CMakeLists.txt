# The daemon over a routine whose speed and faults the tests choose.
add_executable(rooftuned-toy main.cc failing_driver.cc)
target_link_libraries(rooftuned-toy PRIVATE rooftune_daemon)
target_compile_definitions(rooftuned-toy PRIVATE TOY_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/toy.cl")
