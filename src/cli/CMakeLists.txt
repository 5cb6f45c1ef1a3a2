find_library(KILN_STB_LIBRARY NAMES libstb.a stb REQUIRED)

kiln_component(cli PRIVATE kiln_driver ${KILN_STB_LIBRARY})

add_executable(kiln main/main.cpp)
target_link_libraries(kiln PRIVATE kiln_cli kiln_driver)
