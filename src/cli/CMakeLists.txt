kiln_component(cli USES kiln_front PRIVATE kiln_inputs kiln_peak)
# CLI11 is slow to optimise, and reads only a few words.
set_source_files_properties(arguments.cpp completion.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

add_executable(kiln main.cpp)
target_link_libraries(kiln PRIVATE kiln_cli)
