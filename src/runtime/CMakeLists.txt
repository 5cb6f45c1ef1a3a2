# The C files are compiled for each platform that kiln can target, and embedded in it.
find_program(KILN_RUNTIME_CLANG clang-19 REQUIRED)
find_program(KILN_RUNTIME_LLD ld.lld-19 REQUIRED)
file(GLOB c_sources CONFIGURE_DEPENDS core/*.c cpu/*.c os/linux.c)
set(runner_source ${CMAKE_CURRENT_SOURCE_DIR}/runner/runner.c)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)
set(c_flags -std=c11 -O2 -fPIC -ffreestanding -fvisibility=hidden -ffunction-sections
    -fno-stack-protector -Wall -Wextra)

# Generated C holds some of the sources themselves.
set(embedded ${c_sources} ${headers} ${CMAKE_CURRENT_SOURCE_DIR}/os/none.inc)
foreach(platform x86_64-linux-gnu aarch64-linux-gnu)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${platform})
  file(MAKE_DIRECTORY ${folder})
  set(clang ${KILN_RUNTIME_CLANG} --target=${platform} -nostdlibinc)
  if(platform MATCHES ^aarch64)
    list(APPEND clang -mno-outline-atomics)
  endif()
  set(objects "")
  foreach(source IN LISTS c_sources)
    cmake_path(GET source STEM stem)
    list(APPEND objects ${stem}.o)
  endforeach()
  set(products runtime.o libc.so.6 libm.so.6 libpthread.so.0 runner)
  list(TRANSFORM products PREPEND ${folder}/)
  add_custom_command(OUTPUT ${products}
    COMMAND ${clang} ${c_flags} -I${PROJECT_SOURCE_DIR}/src -c ${c_sources}
    COMMAND ${KILN_RUNTIME_LLD} -r ${objects} -o runtime.o
    COMMAND ${clang} -x c -c /dev/null -o empty.o
    COMMAND ${KILN_RUNTIME_LLD} -shared empty.o -soname libc.so.6 -o libc.so.6
    COMMAND ${KILN_RUNTIME_LLD} -shared empty.o -soname libm.so.6 -o libm.so.6
    COMMAND ${KILN_RUNTIME_LLD} -shared empty.o -soname libpthread.so.0 -o libpthread.so.0
    COMMAND ${clang} ${c_flags} -I${PROJECT_SOURCE_DIR}/src -c ${runner_source}
    COMMAND ${KILN_RUNTIME_LLD} -shared -e serve runner.o libc.so.6 -o runner
    DEPENDS ${c_sources} ${headers} ${runner_source}
    WORKING_DIRECTORY ${folder}
    COMMENT "Building the runtime for ${platform}")
  list(APPEND embedded ${products})
endforeach()

kiln_component(runtime USES kiln_support)
set_source_files_properties(link_inputs.cpp PROPERTIES OBJECT_DEPENDS "${embedded}")
target_compile_options(kiln_runtime PRIVATE
  -Wa,-I${PROJECT_BINARY_DIR} -Wa,-I${PROJECT_SOURCE_DIR})
# ccache cannot see into an embedded file.
set_target_properties(kiln_runtime PROPERTIES CXX_COMPILER_LAUNCHER "")

# The same C for this machine, for the unit tests and the linter.
add_library(kiln_runtime_host STATIC EXCLUDE_FROM_ALL ${c_sources})
target_include_directories(kiln_runtime_host PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(kiln_runtime_host PRIVATE ${c_flags})
