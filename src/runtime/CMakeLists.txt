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
# kiln_embed_built(PLATFORM FILE...) makes those products known to runtime::built_file.
set(built_files "")
macro(kiln_embed_built platform)
  foreach(name ${ARGN})
    list(APPEND embedded ${CMAKE_CURRENT_BINARY_DIR}/${platform}/${name})
    string(MAKE_C_IDENTIFIER kiln_${platform}_${name} label)
    string(APPEND built_files "KILN_BUILT(${label}, \"${platform}\", \"${name}\")\n")
  endforeach()
endmacro()

file(GLOB families CONFIGURE_DEPENDS platforms/*.cmake)
foreach(family IN LISTS families)
  include(${family})
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS javascript/*)
list(APPEND embedded ${scripts})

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
file(CONFIGURE OUTPUT built_files.inc CONTENT "${built_files}")
target_include_directories(kiln_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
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
