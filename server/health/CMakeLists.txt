rooftune_library(health DEPS rooftune_compute rooftune_fleet ${CMAKE_DL_LIBS})
