#pragma once

namespace kiln::cli {

/// The whole `kiln` program: takes the arguments of `main` and returns its exit status.
int run_command_line(int count, const char* const* words);

}  // namespace kiln::cli
