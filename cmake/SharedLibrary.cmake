# libtensorkiln.so, which exports what include/kiln declares and nothing else.
#
# The components are compiled once, with hidden symbols, for the program, the Python module and this
# library. A version script cannot export a hidden symbol, so the library takes copies of the
# archives that define the API, in which its symbols are made visible.

find_program(KILN_CLANG clang++-19 REQUIRED)
find_program(KILN_OBJCOPY llvm-objcopy-19 REQUIRED)

file(GLOB headers CONFIGURE_DEPENDS include/kiln/*.h)
set(api ${PROJECT_BINARY_DIR}/api_symbols.txt)
add_custom_command(OUTPUT ${api}
  COMMAND ${CMAKE_COMMAND} -DCLANG=${KILN_CLANG} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
          -DOUTPUT=${api} -P ${CMAKE_CURRENT_LIST_DIR}/ListApi.cmake
  DEPENDS ${headers} ${CMAKE_CURRENT_LIST_DIR}/ListApi.cmake
  VERBATIM)

set(archives "")
foreach(name convert quantize inspect verify model import_open support)
  set(archive ${PROJECT_BINARY_DIR}/libkiln_${name}_visible.a)
  add_custom_command(OUTPUT ${archive}
    COMMAND ${KILN_OBJCOPY} --wildcard --set-symbols-visibility=${api}=default
            $<TARGET_FILE:kiln_${name}> ${archive}
    DEPENDS kiln_${name} ${api}
    VERBATIM)
  list(APPEND archives ${archive})
endforeach()

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
add_library(kiln_shared SHARED ${archives})
target_link_libraries(kiln_shared PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${archives}>" kiln_front)
target_link_options(kiln_shared PRIVATE
  LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions,--no-undefined)
target_compile_features(kiln_shared INTERFACE cxx_std_20)
set_target_properties(kiln_shared PROPERTIES
  OUTPUT_NAME tensorkiln
  EXPORT_NAME tensorkiln
  LINKER_LANGUAGE CXX
  LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
