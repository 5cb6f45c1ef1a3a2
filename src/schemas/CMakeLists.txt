find_package(FlatBuffers REQUIRED)

file(GLOB schemas CONFIGURE_DEPENDS *.fbs)
set(generated ${PROJECT_BINARY_DIR}/generated/tflite_wire)
set(headers)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM stem)
  list(APPEND headers ${generated}/${stem}_generated.h)
endforeach()
add_custom_command(
  OUTPUT ${headers}
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated} ${schemas}
  DEPENDS ${schemas})

add_custom_target(kiln_tflite_headers DEPENDS ${headers})
add_library(kiln_tflite_wire INTERFACE)
add_dependencies(kiln_tflite_wire kiln_tflite_headers)
target_include_directories(kiln_tflite_wire SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(kiln_tflite_wire INTERFACE flatbuffers::flatbuffers_shared)
