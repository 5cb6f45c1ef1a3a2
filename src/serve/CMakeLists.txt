find_package(Boost 1.81 REQUIRED CONFIG)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)
find_library(KILN_PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)

set(generated ${PROJECT_BINARY_DIR}/generated/serve)
set(imported ${PROJECT_SOURCE_DIR}/src/import/tensorflow/file)
add_custom_command(
  OUTPUT ${generated}/kiln_serving.pb.cc ${generated}/kiln_serving.pb.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR} -I${imported}
          kiln_serving.proto
  DEPENDS kiln_serving.proto ${imported}/kiln_tensorflow.proto
  VERBATIM)

kiln_component(serve COLD
  USES kiln_front
  PRIVATE Boost::headers kiln_import_tensorflow ${KILN_PROMETHEUS_LIBRARY} protobuf::libprotobuf
          ZLIB::ZLIB)
target_sources(kiln_serve PRIVATE ${generated}/kiln_serving.pb.cc)
target_include_directories(kiln_serve SYSTEM PRIVATE
  ${generated} ${PROJECT_BINARY_DIR}/generated/tensorflow)

# What links kiln_serve loads this when it serves, and must have its folder on its run path.
add_library(kiln_grpc MODULE grpc/main.cpp)
target_link_libraries(kiln_grpc PRIVATE kiln_settings fmt::fmt PkgConfig::grpc)
target_link_options(kiln_grpc PRIVATE LINKER:--as-needed,--no-undefined)
target_compile_options(kiln_grpc PRIVATE $<$<CONFIG:Release>:-Os>)
