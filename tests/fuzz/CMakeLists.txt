# Each NAME_fuzzer.cpp becomes a libFuzzer program. scripts/fuzz builds and runs them.
find_package(Protobuf REQUIRED)

add_library(kiln_mutations STATIC mutations.cpp)
target_link_libraries(kiln_mutations PUBLIC kiln_import_tensorflow protobuf::libprotobuf)

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE
    kiln_compose kiln_import_open kiln_import_stablehlo kiln_import_tflite kiln_media
    kiln_mutations kiln_reference)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()

target_link_libraries(requests_fuzzer PRIVATE kiln_serve)
target_include_directories(requests_fuzzer SYSTEM PRIVATE
  ${PROJECT_BINARY_DIR}/generated/serve ${PROJECT_BINARY_DIR}/generated/tensorflow)
