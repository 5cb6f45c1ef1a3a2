/* What newlib asks of a system, for kiln's runner: a heap, and the standard input and output of the
   debugger or emulator. */

#include <stddef.h>
#include <stdint.h>

enum { OPEN = 1, WRITE_TEXT = 4, WRITE = 5, READ = 6, EXIT = 0x18 };
enum { STANDARD_INPUT = 0, STANDARD_OUTPUT = 4, ENDED_WELL = 0x20026, STACK_BYTES = 1 << 16 };

intptr_t semihost(int operation, uintptr_t arguments);

extern char bss_end[], stack_top[];

/* The host tells how many bytes are left. */
static int transfer(int operation, const void* data, size_t bytes) {
  static intptr_t files[2];
  intptr_t* file = &files[operation == WRITE];
  if (*file == 0) {
    const uintptr_t opening[] = {(uintptr_t)":tt",
                                 operation == WRITE ? STANDARD_OUTPUT : STANDARD_INPUT, 3};
    *file = semihost(OPEN, (uintptr_t)opening);
  }
  const uintptr_t request[] = {(uintptr_t)*file, (uintptr_t)data, bytes};
  return (int)bytes - (int)semihost(operation, (uintptr_t)request);
}

/* NOLINTBEGIN(readability-identifier-naming): newlib chooses these names. */
int _read(int file, void* to, size_t bytes) {
  (void)file;
  return transfer(READ, to, bytes);
}

int _write(int file, const void* from, size_t bytes) {
  (void)file;
  return transfer(WRITE, from, bytes);
}

void _exit(int status) {
  for (;;) {
    semihost(EXIT, status == 0 ? ENDED_WELL : 0);
  }
}

void* _sbrk(ptrdiff_t bytes) {
  static char* next = bss_end;
  if (bytes > (intptr_t)stack_top - (intptr_t)next - STACK_BYTES) {
    semihost(WRITE_TEXT, (uintptr_t)"The board has too little memory for this model.\n");
    _exit(1);
  }
  next += bytes;
  return next - bytes;
}
/* NOLINTEND(readability-identifier-naming) */
