// It is linked as a shared object with an interpreter, which needs no start-up files for the
// target.

#include "runtime/runner/runner.h"

void* dlopen(const char* path, int flags);
void* dlsym(void* library, const char* name);
char* dlerror(void);
long read(int file, void* to, size_t size);
long write(int file, const void* from, size_t size);

__attribute__((section(".interp"), used)) static const char loader[] = KILN_LOADER;

// Android of 32 bits takes this for another flag, but binds at once in any case.
enum { BIND_NOW = 2 };

const char* kiln_runner_load(const char* path, struct kiln_runner_library* library) {
  void* handle = dlopen(path, BIND_NOW);
  if (handle == NULL) {
    return dlerror();
  }
  *library = (struct kiln_runner_library){
      dlsym(handle, "model_describe"),      dlsym(handle, "model_create"),
      dlsym(handle, "model_run"),           dlsym(handle, "model_reset"),
      dlsym(handle, "model_error_message"), dlsym(handle, "model_status_message")};
  return NULL;
}

long kiln_runner_read(void* to, size_t size) {
  return read(0, to, size);
}

long kiln_runner_write(const void* from, size_t size) {
  return write(1, from, size);
}

_Noreturn void start(void) {
  // This makes the compiler align the stack, which a loader need not leave as a caller would.
  _Alignas(64) volatile char aligned = 0;
  (void)aligned;
  kiln_runner_serve();
}
