rooftune_library(test_support DEPS rooftune_lab GTest::gmock)
