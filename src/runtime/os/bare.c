// A microcontroller, whose sessions are those of generated C. What that has in macros is read from
// the description here.

#include "runtime/core/session.h"
#include "runtime/os/os.h"

// Of a library's only level.
extern int32_t (*const kiln_entries[])(char* session, char* arena, char* scratch, char* inputs,
                                       char* outputs, int32_t signature);
// In a member of its own, which the linker leaves out if the program defines this as null.
extern void* const kiln_static_arena;

static const struct kiln_signature* kiln_find_signature(int32_t number) {
  const char* others = kiln_data + kiln_describe()->other_signatures;
  return number == 0 ? &kiln_describe()->first
                     : (const struct kiln_signature*)others + (number - 1);
}

#define KILN_USES_HEAP 0
#define KILN_DECLARES_STATIC_ARENA
#define KILN_SIGNATURE_COUNT
#define KILN_MOST_TENSORS (input_count + output_count + 1)
#define KILN_ARENA_BYTES \
  (size_t)(kiln_describe()->arena_bytes + kiln_describe()->scratch_bytes + KILN_SESSION_BYTES)
#define kiln_entry kiln_entries[0]  // NOLINT(readability-identifier-naming): a function in C source

#include "runtime/os/none.inc"
