#pragma once

#include <string>

#include "library/contents.h"
#include "library/header.h"

namespace kiln {

/// The arena of generated C also holds the session and its scratch memory.
ArenaNeeds c_source_arena(const SessionMemory& memory);

/// All that follows the header in NAME.c: the data, the kernels and the runtime.
std::string make_c_source(const Contents& contents, const std::string& prefix);

}  // namespace kiln
