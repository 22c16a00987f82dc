cmake_minimum_required(VERSION 3.25)
project(rooftune VERSION 0.1.0 LANGUAGES C CXX)

option(ROOFTUNE_TESTS "Build the tests and the benchmark's tools" ON)
option(ROOFTUNE_SANITIZE "Build with Clang's ASan and UBSan, and for libFuzzer" OFF)
# Most of the time of the compiler and of clang-tidy goes into the libraries' headers.
option(CMAKE_UNITY_BUILD "Compile each target as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  # The work is in the kernels. More than -O1 buys the host code little, and doubles its build.
  add_compile_options(-O1)
  add_compile_definitions(NDEBUG)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
if(ROOFTUNE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(PostgreSQL REQUIRED)

add_subdirectory(proto)
add_subdirectory(kernels)
add_subdirectory(storage)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(deploy)

if(ROOFTUNE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(rooftuneConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT rooftune NAMESPACE rooftune:: FILE rooftuneTargets.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/rooftune)
install(FILES cmake/rooftuneConfig.cmake ${PROJECT_BINARY_DIR}/rooftuneConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/rooftune)
