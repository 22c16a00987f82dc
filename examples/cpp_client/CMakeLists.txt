# A project of its own, built against an installed Rooftune.
cmake_minimum_required(VERSION 3.25)
project(row_winners LANGUAGES C CXX)

find_package(rooftune REQUIRED)

add_executable(row_winners row_winners.cc)
target_link_libraries(row_winners PRIVATE rooftune::client)
