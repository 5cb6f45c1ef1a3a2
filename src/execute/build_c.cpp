#include "execute/build_c.h"

#include "support/error.h"
#include "support/system/child_process.h"
#include "support/system/file.h"
#include "support/system/work_folder.h"

namespace kiln {

std::string build_c(std::string_view source) {
  // As in a makefile, the shell splits the two variables into words.
  // The compiler's own temporary files go with the folder, however it ends.
  constexpr const char* kCommand =
      R"(export TMPDIR="${1%/*}"; exec ${CC:-cc} -O1 -fPIC -shared $CFLAGS "$1" -o "$2" -lm)";
  const WorkFolder folder;
  const std::string output = folder.path("library.so");
  try {
    ChildProcess({"/bin/sh", "-c", kCommand, "sh", folder.write("model.c", source), output})
        .finish();
  } catch (const Error& error) {
    fail("the C compiler failed ({})\nhint: set CC to the command of a C99 compiler", error.what());
  }
  return std::string(map_own_file(output).view);
}

}  // namespace kiln
