// A session, and what the interface and the system's part of the runtime ask of each other.

#ifndef KILN_RUNTIME_SESSION_H
#define KILN_RUNTIME_SESSION_H

#include "runtime/core/abi.h"

enum { KILN_MAX_THREADS = 1024 };

// Memory for a tensor whose size has no bound. It only grows, so repeated runs stop allocating.
struct kiln_slot {
  void* memory;
  int64_t bytes;
};

struct kiln_kernel_time {
  int64_t nanoseconds;
  int64_t calls;
};

// How Tensorkiln itself watches over a library that it has loaded.
struct kiln_host {
  int32_t (*is_interrupted)(void);
  int32_t (*allows_slot)(int64_t bytes);
  const char* const* lent_weights;  // As the description lists them.
};

struct kiln_session {
  struct kiln_options options;
  char* arena;
  char* scratch;
  struct kiln_slot* slots;
  struct kiln_team* team;
  struct kiln_kernel_time* kernel_times;
  int64_t kernel_start;
  int32_t process;  // The one that drew the seed, or 0 if none was drawn.
  int32_t level;
  int32_t signature;             // The one that is running.
  const struct kiln_host* host;  // Null in any other program.
  const char* message;
  char text[160];
};

const struct kiln_description* kiln_describe(void);
void kiln_reset(struct kiln_session* session);
void kiln_set_seed(struct kiln_session* session);
const char* kiln_status_message(enum kiln_status status);

// Fills in the fields that the caller's version of the struct lacks. Gives 0 if one is invalid.
int kiln_read_options(const struct kiln_options* given, struct kiln_options* options);

// Through the caller's allocator if there is one, and otherwise the system's.
void* kiln_allocate(const struct kiln_options* options, int64_t bytes);
void kiln_release(const struct kiln_options* options, void* memory);
// At least `bytes` for a slot of the session `owner`, or null. Content that it keeps outlasts that.
void* kiln_reserve(void* owner, int64_t number, int64_t bytes, int64_t keeps_content);
void kiln_release_slots(struct kiln_session* session);

// From session.c and the operating system, or in generated C from os/none.inc.
void* kiln_os_allocate(size_t bytes);
void kiln_os_release(void* memory);
uint64_t kiln_draw_seed(struct kiln_session* session);
int32_t kiln_execute(struct kiln_session* session, const struct kiln_tensor* inputs,
                     struct kiln_tensor* outputs);

#endif
