# The C files are compiled for each platform that kiln can target, and embedded in it.
find_program(KILN_RUNTIME_CLANG clang-19 REQUIRED)
find_program(KILN_RUNTIME_LLD ld.lld-19 REQUIRED)
file(GLOB c_sources CONFIGURE_DEPENDS core/*.c cpu/*.c os/linux.c)
file(GLOB text_sources CONFIGURE_DEPENDS text/*.c)
file(GLOB image_sources CONFIGURE_DEPENDS images/*.c)
set(runner_source ${CMAKE_CURRENT_SOURCE_DIR}/runner/runner.c)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)
set(c_flags -std=c11 -O2 -fPIC -ffreestanding -fvisibility=hidden -ffunction-sections
    -fno-stack-protector -Wall -Wextra)
# Routines copy a few bytes at a time, so the compiler must know what memcpy does.
set(text_flags ${c_flags} -fdata-sections -DKILN_LACKS_HEADERS)
list(REMOVE_ITEM text_flags -ffreestanding)

# Generated C holds some of the sources themselves.
set(embedded ${c_sources} ${text_sources} ${headers} ${CMAKE_CURRENT_SOURCE_DIR}/os/none.inc)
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

  set(objects ${text_sources})
  list(TRANSFORM objects REPLACE ".*/(.*)\\.c" "\\1.o")
  file(MAKE_DIRECTORY ${folder}/text)
  add_custom_command(OUTPUT ${folder}/text.o
    COMMAND ${clang} ${text_flags} -I${PROJECT_SOURCE_DIR}/src -c ${text_sources}
    COMMAND ${KILN_RUNTIME_LLD} -r --unique ${objects} -o ../text.o
    DEPENDS ${text_sources} ${headers}
    WORKING_DIRECTORY ${folder}/text
    COMMENT "Building the routines for ${platform}")
  list(APPEND embedded ${folder}/text.o)
endforeach()

# WebAssembly has one thread, and its loader checks the calls.
set(wasm_sources core/interface.c core/top_k.c os/webassembly.c)
list(TRANSFORM wasm_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
find_program(KILN_RUNTIME_WASM_LLD wasm-ld-19 REQUIRED)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/wasm32)
file(MAKE_DIRECTORY ${folder})
add_custom_command(OUTPUT ${folder}/runtime.o
  COMMAND ${KILN_RUNTIME_CLANG} --target=wasm32 -nostdlibinc -mcpu=mvp -mbulk-memory ${c_flags}
          -fno-PIC -I${PROJECT_SOURCE_DIR}/src -c ${wasm_sources}
  COMMAND ${KILN_RUNTIME_WASM_LLD} -r interface.o top_k.o webassembly.o -o runtime.o
  DEPENDS ${wasm_sources} ${headers}
  WORKING_DIRECTORY ${folder}
  COMMENT "Building the runtime for wasm32")
file(GLOB scripts CONFIGURE_DEPENDS javascript/*)
list(APPEND embedded ${folder}/runtime.o ${scripts})

# The decoders of images, with the code of their libraries, for the platform that kiln runs on.
find_program(KILN_RUNTIME_OBJCOPY llvm-objcopy-19 REQUIRED)
find_library(KILN_GIF_LIBRARY gif REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
set(archives "")
foreach(name gif jpeg png16 z)
  find_library(KILN_ARCHIVE_${name} lib${name}.a REQUIRED)
  list(APPEND archives ${KILN_ARCHIVE_${name}})
endforeach()
add_library(kiln_images OBJECT ${image_sources})
target_include_directories(kiln_images PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(kiln_images PRIVATE -O2 -g0 -fno-sanitize=all -fvisibility=hidden)
set(images ${CMAKE_CURRENT_BINARY_DIR}/images.o)
add_custom_command(OUTPUT ${images}
  COMMAND ${KILN_RUNTIME_LLD} -r --unique --wrap=stderr $<TARGET_OBJECTS:kiln_images> ${archives}
          -o ${images}
  COMMAND ${KILN_RUNTIME_OBJCOPY} --keep-global-symbol=kiln_text_decode_image ${images}
  DEPENDS kiln_images $<TARGET_OBJECTS:kiln_images>
  COMMAND_EXPAND_LISTS
  COMMENT "Building the decoders of images")
list(APPEND embedded ${images})

# The same routines for the interpreter.
list(FILTER text_sources EXCLUDE REGEX "/calls\\.c$")
add_library(kiln_routines STATIC ${text_sources} ${image_sources})
target_include_directories(kiln_routines PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(kiln_routines PRIVATE -O2 -Wall -Wextra -fvisibility=hidden)
target_link_libraries(kiln_routines PRIVATE ${KILN_GIF_LIBRARY} JPEG::JPEG PNG::PNG)

kiln_component(runtime USES kiln_support)
set_source_files_properties(link_inputs.cpp PROPERTIES OBJECT_DEPENDS "${embedded}")
target_compile_options(kiln_runtime PRIVATE
  -Wa,-I${PROJECT_BINARY_DIR} -Wa,-I${PROJECT_SOURCE_DIR})
target_compile_definitions(kiln_runtime PRIVATE
  KILN_OWN_PLATFORM="${CMAKE_SYSTEM_PROCESSOR}-linux-gnu")
# ccache cannot see into an embedded file.
set_target_properties(kiln_runtime PROPERTIES CXX_COMPILER_LAUNCHER "")

# The same C for this machine, for the unit tests and the linter.
add_library(kiln_runtime_host STATIC EXCLUDE_FROM_ALL ${c_sources} text/calls.c)
target_include_directories(kiln_runtime_host PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(kiln_runtime_host PRIVATE ${c_flags})

# For the linter alone.
add_library(kiln_runtime_wasm OBJECT EXCLUDE_FROM_ALL os/webassembly.c)
target_include_directories(kiln_runtime_wasm PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(kiln_runtime_wasm PRIVATE --target=wasm32 ${c_flags})
