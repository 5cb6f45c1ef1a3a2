// It is linked as a shared object with an interpreter, which needs no start-up files for the
// target.

#include "runtime/runner/runner.h"

void* dlopen(const char* path, int flags);
void* dlsym(void* library, const char* name);
char* dlerror(void);
long read(int file, void* to, size_t size);
long write(int file, const void* from, size_t size);

#ifdef __x86_64__
#define LOADER "/lib64/ld-linux-x86-64.so.2"
#define ENTRY __attribute__((force_align_arg_pointer))
#else
#define LOADER "/lib/ld-linux-aarch64.so.1"
#define ENTRY
#endif

__attribute__((section(".interp"), used)) static const char loader[] = LOADER;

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

ENTRY _Noreturn void start(void) {
  kiln_runner_serve();
}
