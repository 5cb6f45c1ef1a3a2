#pragma once

#include <string>
#include <string_view>

namespace kiln {

/// The shared library that the system's compiler makes of C source. $CC names the compiler, and
/// $CFLAGS adds flags. Throws Error if it fails.
std::string build_c(std::string_view source);

}  // namespace kiln
