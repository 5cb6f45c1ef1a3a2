#pragma once

#include <string>

#include "loops/ir.h"

namespace kiln::loops {

/// The module as text, one instruction to a line. Constants are spelled where they are used.
std::string to_string(const Module& module);

}  // namespace kiln::loops
