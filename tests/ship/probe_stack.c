/* For Windows. Succeeds if a static library's stack probe touches each page of a frame, from the
   top down, and no other. It gets a stack of its own, in whose lower half each page is a guard. */

#ifdef _WIN32

#include <windows.h>

enum { PAGE = 4096, HALF = 32 * PAGE, PROBED_GUARDS = 5 };

static char* stack;
static int guards_met;

static LONG CALLBACK meet_guard(EXCEPTION_POINTERS* fault) {
  const char* place = (char*)fault->ExceptionRecord->ExceptionInformation[1];
  if ((place - stack) / PAGE != (HALF / PAGE) - ++guards_met) {
    ExitProcess(2);
  }
  return EXCEPTION_CONTINUE_EXECUTION;
}

int main(void) {
  DWORD before = 0;
  stack = VirtualAlloc(NULL, 2 * HALF, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
  VirtualProtect(stack, HALF, PAGE_READWRITE | PAGE_GUARD, &before);
  AddVectoredExceptionHandler(1, meet_guard);
  const size_t frame = HALF + ((PROBED_GUARDS - 1) * PAGE) + 16;
  size_t size = frame;
  __asm__ volatile("xchg %%rbx, %%rsp; call model.__chkstk; xchg %%rbx, %%rsp"
                   : "+a"(size)
                   : "b"(stack + (2 * HALF))
                   : "r10", "r11", "cc", "memory");
  return size != frame || guards_met != PROBED_GUARDS;
}

#endif
