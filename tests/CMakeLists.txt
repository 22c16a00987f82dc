find_package(GTest CONFIG REQUIRED)

add_subdirectory(support)
add_subdirectory(support/cuda_stand_in)
add_subdirectory(support/toy)
add_subdirectory(bench/replay)
add_subdirectory(bench/swarm)
add_subdirectory(bench/sweep)
add_subdirectory(bench/wire_tool)
add_subdirectory(client)
add_subdirectory(fuzz)

foreach(folder tensor core runtime matmul quantized attention reduce topk indexing elementwise fusion)
  rooftune_test(${folder} kernels/${folder} rooftune_test_support)
endforeach()
add_dependencies(runtime_test cuda_stand_in)
target_compile_definitions(runtime_test PRIVATE CUDA_STAND_IN="$<TARGET_FILE:cuda_stand_in>")

add_executable(own_context ${PROJECT_SOURCE_DIR}/examples/framework/own_context.cc)
target_link_libraries(own_context PRIVATE rooftune_client rooftune_kernels)

rooftune_test(storage storage rooftune_storage)
rooftune_test(server server rooftune_tuner rooftune_test_support)
rooftune_test(graph server/graph rooftune_graph)
rooftune_test(compute server/compute rooftune_compute)

# rooftune_simulated_test(NAME FILTER) runs those tests of NAME_test on Oclgrind's device, with
# little local memory. Oclgrind only prints bad accesses and races, so its output decides.
find_program(OCLGRIND oclgrind)
function(rooftune_simulated_test name filter)
  add_test(NAME ${name}_simulated COMMAND ${OCLGRIND} --data-races --uniform-writes --check-api
           --local-mem-size 16384 --compute-units 3 --max-errors 5
           $<TARGET_FILE:${name}_test> --gtest_filter=${filter}-${ROOFTUNE_LONG_SUITES})
  set_tests_properties(${name}_simulated PROPERTIES ENVIRONMENT ROOFTUNE_TEST_DEVICE=oclgrind
                       FAIL_REGULAR_EXPRESSION "Kernel: |OCLGRIND FATAL|Oclgrind - ")
  if(NOT OCLGRIND)
    set_tests_properties(${name}_simulated PROPERTIES DISABLED ON)
  endif()
endfunction()

rooftune_simulated_test(matmul *Small*)
rooftune_simulated_test(quantized *Small*)
rooftune_simulated_test(reduce *Small*)
rooftune_simulated_test(topk *Small*:*CollectsTooMuch)
rooftune_simulated_test(attention *Small*)
rooftune_simulated_test(indexing *OutOfRange*:*NumPy*)
rooftune_simulated_test(elementwise MaskWhere.TakesEvery*:*64Bits)
rooftune_simulated_test(fusion *Small*)
