# The runtime for the systems that load ELF.
set(linux_runner ${runner_source} ${CMAKE_CURRENT_SOURCE_DIR}/runner/linux_runner.c)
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
    COMMAND ${clang} ${c_flags} -I${PROJECT_SOURCE_DIR}/src -c ${linux_runner}
    COMMAND ${KILN_RUNTIME_LLD} -shared -e start runner.o linux_runner.o libc.so.6 -o runner
    DEPENDS ${c_sources} ${headers} ${linux_runner}
    WORKING_DIRECTORY ${folder}
    COMMENT "Building the runtime for ${platform}")

  set(objects ${text_sources})
  list(TRANSFORM objects REPLACE ".*/(.*)\\.c" "\\1.o")
  file(MAKE_DIRECTORY ${folder}/text)
  add_custom_command(OUTPUT ${folder}/text.o
    COMMAND ${clang} ${text_flags} -I${PROJECT_SOURCE_DIR}/src -c ${text_sources}
    COMMAND ${KILN_RUNTIME_LLD} -r --unique ${objects} -o ../text.o
    DEPENDS ${text_sources} ${headers}
    WORKING_DIRECTORY ${folder}/text
    COMMENT "Building the routines for ${platform}")
  kiln_embed_built(${platform} runtime.o text.o runner libc.so.6 libm.so.6 libpthread.so.0)
endforeach()
