// It needs none of the C library's start-up code.

#include "runtime/runner/runner.h"

#include "runtime/os/os.h"

// NOLINTBEGIN(readability-identifier-naming)
uint32_t SetErrorMode(uint32_t mode);
void* LoadLibraryA(const char* path);
void* GetProcAddress(void* library, const char* name);
uint32_t GetLastError(void);
uint32_t FormatMessageA(uint32_t flags, const void* source, uint32_t error, uint32_t language,
                        char* to, uint32_t room, void* arguments);
void* GetStdHandle(int32_t which);
int ReadFile(void* file, void* to, uint32_t size, uint32_t* done, void* overlapped);
int WriteFile(void* file, const void* from, uint32_t size, uint32_t* done, void* overlapped);
// NOLINTEND(readability-identifier-naming)

enum {
  SHOW_NO_DIALOGS = 0x3,
  SYSTEM_MESSAGE_IN_ONE_LINE = 0x12FF,
  STANDARD_INPUT = -10,
  STANDARD_OUTPUT = -11,
  LONGEST_TRANSFER = 1 << 30,
};

const char* kiln_runner_load(const char* path, struct kiln_runner_library* library) {
  void* handle = LoadLibraryA(path);
  if (handle == NULL) {
    static char text[256] = "cannot load the library";
    FormatMessageA(SYSTEM_MESSAGE_IN_ONE_LINE, NULL, GetLastError(), 0, text, sizeof(text), NULL);
    return text;
  }
  *library = (struct kiln_runner_library){GetProcAddress(handle, "model_describe"),
                                          GetProcAddress(handle, "model_create"),
                                          GetProcAddress(handle, "model_run"),
                                          GetProcAddress(handle, "model_reset"),
                                          GetProcAddress(handle, "model_error_message"),
                                          GetProcAddress(handle, "model_status_message")};
  return NULL;
}

static uint32_t shortened(size_t size) {
  return size < LONGEST_TRANSFER ? (uint32_t)size : LONGEST_TRANSFER;
}

long kiln_runner_read(void* to, size_t size) {
  uint32_t done = 0;
  ReadFile(GetStdHandle(STANDARD_INPUT), to, shortened(size), &done, NULL);
  return (long)done;
}

long kiln_runner_write(const void* from, size_t size) {
  uint32_t done = 0;
  WriteFile(GetStdHandle(STANDARD_OUTPUT), from, shortened(size), &done, NULL);
  return (long)done;
}

// The runner and the library free each other's tables, and Windows has a `free` of its own for
// aligned memory.
void* calloc(size_t count, size_t size) {
  void* memory = kiln_os_allocate(count * size);
  return memory == NULL ? NULL : memset(memory, 0, count * size);
}

void free(void* memory) {
  kiln_os_release(memory);
}

_Noreturn void start(void) {
  SetErrorMode(SHOW_NO_DIALOGS);
  kiln_runner_serve();
}
