rooftune_library(daemon DEPS rooftune_http CLI11::CLI11 gRPC::grpc++_reflection)
target_compile_definitions(rooftune_daemon PRIVATE ROOFTUNE_VERSION="${PROJECT_VERSION}")

add_executable(rooftuned main.cc)
target_link_libraries(rooftuned PRIVATE rooftune_daemon)
install(TARGETS rooftuned COMPONENT programs)
