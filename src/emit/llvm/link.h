#pragma once

#include <string>
#include <vector>

#include "target/platform.h"

namespace kiln::emit {

/// Runs lld in this process with the given command-line arguments. Throws Error if it fails.
void link(const std::vector<std::string>& arguments);
void link_webassembly(const std::vector<std::string>& arguments);
void link_coff(std::vector<std::string> arguments);
/// Adds those that name the platform and its oldest version.
void link_mach_o(const Platform& platform, std::vector<std::string> arguments);

}  // namespace kiln::emit
