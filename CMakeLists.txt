cmake_minimum_required(VERSION 3.25)

include(cmake/DefaultToolchain.cmake)
project(Tensorkiln VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(KILN_BUILD_TESTS "Build the C++ tests" ON)
option(KILN_BUILD_FUZZERS "Build the fuzzers, which need the flags of scripts/fuzz" OFF)

include(GNUInstallDirs)
include(cmake/Components.cmake)
include(cmake/Notices.cmake)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19/lib/cmake/llvm)

file(GLOB components CONFIGURE_DEPENDS src/*/CMakeLists.txt src/*/*/CMakeLists.txt)
foreach(component IN LISTS components)
  cmake_path(GET component PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

add_subdirectory(python)

# A wheel holds only the Python package.
if(NOT SKBUILD)
  include(cmake/SharedLibrary.cmake)
  include(cmake/Install.cmake)
endif()

if(KILN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()

if(KILN_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
