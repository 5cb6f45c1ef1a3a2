kiln_component(cli COLD USES kiln_front PRIVATE kiln_inputs kiln_peak kiln_tune)

add_executable(kiln main.cpp)
target_link_libraries(kiln PRIVATE kiln_cli)
