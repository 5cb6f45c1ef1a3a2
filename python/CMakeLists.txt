# The package is built for Python_EXECUTABLE, or else for the checkout's .venv, if it has nanobind.
if(CMAKE_CROSSCOMPILING AND NOT Python_EXECUTABLE)
  return()
endif()
if(NOT Python_EXECUTABLE)
  file(GLOB found CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nanobind)
  if(NOT found)
    message(STATUS "Leaving out the Python package: no Python_EXECUTABLE, and no nanobind in .venv")
    return()
  endif()
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(kiln_python NB_DOMAIN tensorkiln NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(kiln_python PRIVATE kiln_front kiln_inputs Python::NumPy)
# TensorFlow carries its own LLVM and protobuf, so nothing but the entry point may be visible.
target_link_options(kiln_python PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# The build folder holds a package that can be imported as it is, for the tests.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tensorkiln)
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS tensorkiln/*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  # A wheel's `kiln` command lives in the module, so that the wheel holds LLVM once.
  target_sources(kiln_python PRIVATE command/entry.cpp)
  target_link_libraries(kiln_python PRIVATE kiln_cli)
  add_dependencies(kiln_python kiln_grpc)
  set_target_properties(kiln_python PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS kiln_python kiln_grpc LIBRARY DESTINATION tensorkiln COMPONENT python)
  install(FILES command/_tensorkiln_command.py DESTINATION . COMPONENT python)
  kiln_install_notices(DESTINATION ${SKBUILD_METADATA_DIR}/licenses/third-party COMPONENT python)
endif()
