find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

# The tests in the folder NAME become the program NAME_test, linked with the component kiln_NAME.
# A folder that needs more components lists them in a file named `uses`.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(name IN LISTS entries)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  set(uses "")
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}/uses)
    file(STRINGS ${name}/uses uses)
  endif()
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE .)
  target_compile_definitions(${name}_test PRIVATE KILN_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
  # Optimising a test takes longer than running it.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE
    kiln_${name} ${uses} GTest::gtest_main ${RAPIDCHECK_LIBRARY})
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endforeach()
