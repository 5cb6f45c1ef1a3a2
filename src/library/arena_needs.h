#pragma once

#include "library/header.h"

namespace kiln {

/// Whether sessions are those of runtime/os/none.inc. Their arena also holds the scratch memory and
/// the session itself, and memory is too scarce to align buffers for a cache.
bool has_session_in_arena(const Target& target);

/// As the header states them.
ArenaNeeds arena_needs(const SessionMemory& memory, const Target& target);

}  // namespace kiln
