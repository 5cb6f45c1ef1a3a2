kiln_component(support USES fmt::fmt)
# Whole weight tensors pass through these loops, even in a build that is not optimised.
target_compile_options(kiln_support PRIVATE -O2)

find_library(KILN_XXHASH_LIBRARY xxhash REQUIRED)
find_library(KILN_ZIP_LIBRARY zip REQUIRED)
find_library(KILN_UTF8PROC_LIBRARY utf8proc REQUIRED)
target_link_libraries(kiln_support PRIVATE
  ${KILN_UTF8PROC_LIBRARY} ${KILN_XXHASH_LIBRARY} ${KILN_ZIP_LIBRARY} ${CMAKE_DL_LIBS})

find_library(KILN_RE2_LIBRARY re2 REQUIRED)
# ccache cannot see into an embedded file, so its hash is part of the command.
file(SHA1 ${KILN_RE2_LIBRARY} re2_hash)
set_source_files_properties(regex/regex.cpp PROPERTIES
  COMPILE_DEFINITIONS KILN_RE2_LIBRARY="${KILN_RE2_LIBRARY}"
  COMPILE_OPTIONS -frandom-seed=${re2_hash})
