kiln_component(cli PRIVATE kiln_driver kiln_media)

add_executable(kiln main/main.cpp)
target_link_libraries(kiln PRIVATE kiln_cli kiln_driver)
