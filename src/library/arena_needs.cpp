#include "library/arena_needs.h"

#include "runtime/core/abi.h"
#include "target/cortex_m.h"

namespace kiln {

bool has_session_in_arena(const Target& target) {
  return target.platform == &kPortableC || is_microcontroller(target);
}

ArenaNeeds arena_needs(const SessionMemory& memory, const Target& target) {
  if (!has_session_in_arena(target)) {
    return {memory.arena_bytes, kCacheLine};
  }
  constexpr int64_t kSlotBytes = 16;
  const int64_t session_bytes = KILN_SESSION_BYTES + (kSlotBytes * memory.slot_count);
  return {memory.arena_bytes + memory.scratch_bytes + session_bytes, 8};
}

}  // namespace kiln
