#pragma once

// A shared library is linked with a stand-in for its data, at the end of its memory, and the data
// takes its place afterwards. So weights pass through neither LLVM nor the linker, which would each
// copy them, and no relocation has to reach across them, which would limit them to 2 GB.

#include <string>
#include <string_view>

#include "support/system/rope.h"

namespace kiln {

constexpr std::string_view kStandInData = "stand-in";

/// A linker script that gives the data the last segment.
constexpr std::string_view kDataLastScript =
    "SECTIONS { .rodata.model : { KEEP(*(.rodata.kiln_data)) } } INSERT BEFORE .comment;";

/// For a library that was linked with those two.
Rope insert_data(std::string library, const Rope& data);

}  // namespace kiln
