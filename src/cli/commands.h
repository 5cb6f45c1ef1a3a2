#pragma once

#include "cli/arguments.h"

namespace kiln::cli {

// Each prints its results and returns the exit status, or throws Error.

int inspect_command(const Arguments& arguments);
int run_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int tune_command(const Arguments& arguments);
int verify_command(const Arguments& arguments);
int compile_command(const Arguments& arguments);
int convert_command(const Arguments& arguments);
int serve_command(const Arguments& arguments);
int cache_command(const Arguments& arguments);
int quantize_command(const Arguments& arguments);

}  // namespace kiln::cli
