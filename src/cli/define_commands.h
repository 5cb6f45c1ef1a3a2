#pragma once

#include "cli/arguments.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace kiln::cli {

/// Gives `app` each command with its options and help. Parsing then fills in `arguments`.
void define_commands(CLI::App& app, Arguments& arguments);

}  // namespace kiln::cli
