# A project of its own, built against an installed Rooftune.
cmake_minimum_required(VERSION 3.25)
project(own_context LANGUAGES C CXX)

find_package(rooftune REQUIRED)

add_executable(own_context own_context.cc)
target_compile_definitions(own_context PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(own_context PRIVATE rooftune::client rooftune::kernels)
