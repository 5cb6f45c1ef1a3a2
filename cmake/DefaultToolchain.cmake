# Defaults that hold unless the caller chooses otherwise: Clang 19, lld, ccache and an optimised build.

if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(KILN_DEFAULT_CXX clang++-19)
  find_program(KILN_DEFAULT_CC clang-19)
  if(KILN_DEFAULT_CXX AND KILN_DEFAULT_CC)
    set(CMAKE_CXX_COMPILER ${KILN_DEFAULT_CXX} CACHE FILEPATH "C++ compiler")
    set(CMAKE_C_COMPILER ${KILN_DEFAULT_CC} CACHE FILEPATH "C compiler")
  endif()
endif()

find_program(KILN_LLD ld.lld-19 NO_CMAKE_FIND_ROOT_PATH)
if(KILN_LLD AND CMAKE_CXX_COMPILER MATCHES "clang")
  add_link_options(--ld-path=${KILN_LLD})
endif()

find_program(KILN_CCACHE ccache NO_CMAKE_FIND_ROOT_PATH)
if(KILN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let checkouts in different folders share the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR} ${KILN_CCACHE})
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug, or None for the quickest build")
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of a Release build")
