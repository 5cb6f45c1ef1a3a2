# The settings that all of the project's C++ shares.
add_library(kiln_settings INTERFACE)
target_include_directories(kiln_settings INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_options(kiln_settings INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -ffp-contract=off
  # Clang warns about the inside of GCC 12's std::stable_sort and std::inplace_merge.
  $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# kiln_component(NAME [COLD] [USES target...] [PRIVATE target...])
#
# Makes the static library kiln_NAME from the .cpp files in and below the calling folder, less any
# main.cpp. USES lists the targets that its headers need, PRIVATE those that only its sources need.
# COLD code runs about once for each node of a model. It is optimised for size, which builds faster.
function(kiln_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COLD" "" "USES;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(kiln_${name} STATIC ${sources})
  target_link_libraries(kiln_${name} PUBLIC kiln_settings ${arg_USES} PRIVATE ${arg_PRIVATE})
  if(arg_COLD)
    target_compile_options(kiln_${name} PRIVATE $<$<CONFIG:Release>:-Os>)
  endif()
endfunction()
