#include "cli/command_line.h"

/// What _tensorkiln_command.py calls.
extern "C" [[gnu::visibility("default")]] int tensorkiln_main(int count, const char* const* words) {
  return kiln::cli::run_command_line(count, words);
}
