#pragma once

#include <string>
#include <vector>

namespace kiln::emit {

/// Runs lld in this process with the given command-line arguments. Throws Error if it fails.
void link(const std::vector<std::string>& arguments);
void link_webassembly(const std::vector<std::string>& arguments);

}  // namespace kiln::emit
