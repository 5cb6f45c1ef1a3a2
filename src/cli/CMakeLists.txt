kiln_component(cli COLD USES kiln_front PRIVATE kiln_inputs kiln_peak kiln_serve kiln_tune)

add_executable(kiln main.cpp)
target_link_libraries(kiln PRIVATE kiln_cli)

add_dependencies(kiln kiln_grpc)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(kiln PROPERTIES
  BUILD_RPATH ${PROJECT_BINARY_DIR}/src/serve
  BUILD_RPATH_USE_ORIGIN ON
  INSTALL_RPATH $ORIGIN/${to_libraries}/tensorkiln)
