add_subdirectory(cpp)
add_subdirectory(display)
add_subdirectory(cli)
