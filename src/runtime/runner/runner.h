// A program that runs a compiled library on request, for `kiln run --runner`. Each kind of system
// has a file here that starts it, loads the library and moves bytes.

#ifndef KILN_RUNTIME_RUNNER_H
#define KILN_RUNTIME_RUNNER_H

#include "runtime/core/abi.h"

struct kiln_runner_library {
  const struct kiln_description* (*describe)(void);
  int32_t (*create)(const struct kiln_options*, void**);
  int32_t (*run)(void*, const struct kiln_tensor*, struct kiln_tensor*);
  void (*reset)(void*);
  const char* (*error_message)(const void*);
  const char* (*status_message)(int32_t);
};

// Gives null, or what went wrong.
const char* kiln_runner_load(const char* path, struct kiln_runner_library* library);
// From the standard input and to the standard output. Each gives how many bytes it has moved.
long kiln_runner_read(void* to, size_t size);
long kiln_runner_write(const void* from, size_t size);

_Noreturn void kiln_runner_serve(void);

#endif
