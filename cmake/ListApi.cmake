# cmake -DCLANG=... -DINCLUDE=... -DOUTPUT=... -P ListApi.cmake
#
# Writes a pattern for the symbol of each function that the headers of INCLUDE/kiln declare.

file(GLOB headers ${INCLUDE}/kiln/*.h)
list(TRANSFORM headers PREPEND --include=)
execute_process(
  COMMAND ${CLANG} -std=c++20 -I${INCLUDE} ${headers} -fsyntax-only -x c++ /dev/null
          -Xclang -ast-dump=json -Xclang -ast-dump-filter=kiln
  OUTPUT_VARIABLE tree
  COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\"_ZNK?4kiln[^\"]+" symbols "${tree}")
list(TRANSFORM symbols REPLACE "\"" "")
# Constructors and destructors have a second symbol, which a derived class calls.
list(TRANSFORM symbols REPLACE "([CD])1E" "\\1[12]E")
list(JOIN symbols "\n" lines)
file(WRITE ${OUTPUT} "${lines}\n")
