// WebAssembly. An instance is one session on one thread, and the engine frees its memory as a
// whole. javascript/loader.mjs checks the tensors and calls the entry.

#include "runtime/core/session.h"
#include "runtime/os/os.h"

enum { PAGE_BYTES = 1 << 16 };

static uint64_t heap_end;
static uint64_t drawn_seed;

void* memcpy(void* to, const void* from, size_t size) {
  return __builtin_memcpy(to, from, size);
}

void* memset(void* to, int byte, size_t size) {
  return __builtin_memset(to, byte, size);
}

// Memory is never used twice. Blocks grow by half or more, so at most two thirds lie idle.
void* kiln_os_allocate(size_t bytes) {
  const uint64_t size = (uint64_t)__builtin_wasm_memory_size(0) * PAGE_BYTES;
  const uint64_t start = heap_end == 0 ? size : heap_end;
  const uint64_t end =
      start + (((uint64_t)bytes / KILN_ARENA_ALIGNMENT + 2) * KILN_ARENA_ALIGNMENT);
  if (end > INT32_MAX) {
    return NULL;
  }
  if (end > size && __builtin_wasm_memory_grow(0, ((end - size) / PAGE_BYTES) + 1) == SIZE_MAX) {
    return NULL;
  }
  heap_end = end;
  return (void*)(uintptr_t)start;  // NOLINT(performance-no-int-to-ptr)
}

void kiln_os_release(void* memory) {
  (void)memory;
}

// Each reset takes the next of a sequence that starts from the loader's random number.
uint64_t kiln_draw_seed(struct kiln_session* session) {
  (void)session;
  drawn_seed = (drawn_seed * 6364136223846793005U) + 1442695040888963407U;
  return drawn_seed;
}

// Gives null if there is no room. New memory holds zeros.
struct kiln_session* kiln_open(uint64_t seed, uint64_t random) {
  const struct kiln_description* model = kiln_describe();
  struct kiln_session* session =
      kiln_os_allocate(sizeof(*session) + (model->slot_count * sizeof(struct kiln_slot)));
  char* arena = kiln_os_allocate(model->arena_bytes);
  char* scratch = kiln_os_allocate(model->scratch_bytes);
  if (session == NULL || arena == NULL || scratch == NULL) {
    return NULL;
  }
  session->options.seed = seed;
  session->arena = arena;
  session->scratch = scratch;
  session->slots = (struct kiln_slot*)(session + 1);
  drawn_seed = random;
  kiln_reset(session);
  return session;
}

char* kiln_arena(const struct kiln_session* session) {
  return session->arena;
}

char* kiln_scratch(const struct kiln_session* session) {
  return session->scratch;
}

int64_t kiln_count_threads(const struct kiln_session* session) {
  (void)session;
  return 1;
}
