# It needs a daemon, so tests/e2e/test_packages.py runs it rather than CTest.
add_executable(client_test client_test.cc)
target_compile_options(client_test PRIVATE -O0)
target_link_libraries(client_test PRIVATE rooftune_client GTest::gmock GTest::gtest_main)
