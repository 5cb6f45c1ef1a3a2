// On a microcontroller, the runner and the library are one object. Whoever links it supplies the
// start-up code, and a C library that can read, write and allocate.

#include "runtime/core/session.h"
#include "runtime/runner/runner.h"

int read(int file, void* to, size_t size);
int write(int file, const void* from, size_t size);
void* malloc(size_t size);
void free(void* memory);

enum kiln_status kiln_create(const struct kiln_options* options, struct kiln_session** session);
enum kiln_status kiln_run(struct kiln_session* session, const struct kiln_tensor* inputs,
                          struct kiln_tensor* outputs);
const char* kiln_error_message(const struct kiln_session* session);

void* const kiln_static_arena = NULL;

static void* allocate(void* context, size_t bytes) {
  (void)context;
  return malloc(bytes);
}

static void release(void* context, void* memory) {
  (void)context;
  free(memory);
}

static int32_t create(const struct kiln_options* given, void** session) {
  struct kiln_options options = *given;
  options.allocate = allocate;
  options.release = release;
  return kiln_create(&options, (struct kiln_session**)session);
}

static int32_t run(void* session, const struct kiln_tensor* inputs, struct kiln_tensor* outputs) {
  return kiln_run(session, inputs, outputs);
}

static void reset(void* session) {
  kiln_reset(session);
}

static const char* error_message(const void* session) {
  return kiln_error_message(session);
}

static const char* status_message(int32_t status) {
  return kiln_status_message((enum kiln_status)status);
}

const char* kiln_runner_load(const char* path, struct kiln_runner_library* library) {
  (void)path;
  *library = (struct kiln_runner_library){kiln_describe, create,        run,
                                          reset,         error_message, status_message};
  return NULL;
}

long kiln_runner_read(void* to, size_t size) {
  return read(0, to, size);
}

long kiln_runner_write(const void* from, size_t size) {
  return write(1, from, size);
}

int main(void) {
  kiln_runner_serve();
}
