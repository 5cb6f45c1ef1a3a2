// The part of a model's C interface that needs no operating system. It is compiled into libraries
// and also copied into generated C, so it is both C99 and C++, and its names all start with kiln.

#include "runtime/core/session.h"
#include "runtime/os/os.h"

const struct kiln_description* kiln_describe(void) {
  return (const struct kiln_description*)kiln_data;
}

int kiln_read_options(const struct kiln_options* given, struct kiln_options* options) {
  memset(options, 0, sizeof(*options));
  if (given == NULL) {
    return 1;
  }
  memcpy(options, given, given->size < sizeof(*options) ? given->size : sizeof(*options));
  return given->size >= sizeof(size_t) && options->threads >= 0 &&
         options->threads <= KILN_MAX_THREADS &&
         (uintptr_t)options->arena % KILN_ARENA_ALIGNMENT == 0 &&
         (options->allocate == NULL) == (options->release == NULL);
}

void* kiln_allocate(const struct kiln_options* options, int64_t bytes) {
  if (bytes < 0 || (uint64_t)bytes > SIZE_MAX / 2) {
    return NULL;
  }
  const size_t size = bytes > 0 ? (size_t)bytes : 1;
  return options->allocate != NULL ? options->allocate(options->context, size)
                                   : kiln_os_allocate(size);
}

void kiln_release(const struct kiln_options* options, void* memory) {
  if (memory != NULL && options->release != NULL) {
    options->release(options->context, memory);
  } else if (memory != NULL) {
    kiln_os_release(memory);
  }
}

void* kiln_reserve(void* owner, int64_t number, int64_t bytes, int64_t keeps_content) {
  struct kiln_session* session = (struct kiln_session*)owner;
  struct kiln_slot* slot = &session->slots[number];
  if (bytes < 0 || bytes > INT64_MAX / 4 ||
      (session->host != NULL && session->host->allows_slot(bytes) == 0)) {
    return NULL;
  }
  bytes += 16;  // The operands of a dot instruction may be read that far past the end.
  if (slot->memory == NULL || slot->bytes < bytes) {
    const int64_t grown = slot->bytes + (slot->bytes / 2);
    bytes = bytes > grown ? bytes : grown;
    if (!keeps_content) {
      kiln_release(&session->options, slot->memory);
      slot->memory = NULL;
      slot->bytes = 0;
    }
    void* memory = kiln_allocate(&session->options, bytes);
    if (memory == NULL) {
      return NULL;
    }
    if (slot->memory != NULL) {
      memcpy(memory, slot->memory, (size_t)slot->bytes);
    }
    kiln_release(&session->options, slot->memory);
    slot->memory = memory;
    slot->bytes = bytes;
  }
  return slot->memory;
}

// Loops call this now and then, and end the run unless it gives 0.
int32_t kiln_poll(void* owner) {
  const struct kiln_session* session = (const struct kiln_session*)owner;
  return session->host != NULL && session->host->is_interrupted() != 0;
}

void kiln_release_slots(struct kiln_session* session) {
  for (int64_t i = 0; i < kiln_describe()->slot_count; ++i) {
    kiln_release(&session->options, session->slots[i].memory);
  }
}

void kiln_set_seed(struct kiln_session* session) {
  if (kiln_describe()->seed_place >= 0) {
    const uint64_t given = session->options.seed;
    const uint64_t seed = given != 0 ? given : kiln_draw_seed(session);
    memcpy(session->arena + kiln_describe()->seed_place, &seed, sizeof(seed));
  }
}

void kiln_reset(struct kiln_session* session) {
  if (session != NULL) {
    memcpy(session->arena, kiln_data + kiln_describe()->initial_state,
           (size_t)kiln_describe()->state_bytes);
    kiln_set_seed(session);
  }
}

const char* kiln_status_message(enum kiln_status status) {
  switch (status) {
    case KILN_OK:
      return "no error";
    case KILN_INVALID_ARGUMENT:
      return "an argument is invalid";
    case KILN_OUT_OF_MEMORY:
      return "out of memory";
    case KILN_UNSUPPORTED_CPU:
      return "this processor lacks instructions that the library was compiled for";
    case KILN_RUN_FAILED:
      return "the model refused its inputs";
    default:
      return "unknown status";
  }
}

const char* kiln_error_message(const struct kiln_session* session) {
  return session == NULL ? "the session is null" : session->message;
}
