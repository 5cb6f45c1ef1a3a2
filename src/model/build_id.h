#pragma once

#include <string_view>

namespace kiln {

/// The linker's hash of the program or module that holds the compiler. Empty if it has none.
std::string_view build_id();

}  // namespace kiln
