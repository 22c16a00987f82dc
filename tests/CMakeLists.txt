find_package(GTest CONFIG REQUIRED)

add_subdirectory(support)
add_subdirectory(bench/sweep)

foreach(folder tensor core matmul reduce topk elementwise)
  rooftune_test(${folder} kernels/${folder} rooftune_test_support)
endforeach()
