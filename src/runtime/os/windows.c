// Windows on x86-64. Its functions are declared here, so that this compiles without an SDK. Those
// of the C library are in Microsoft's old and new one alike, so a static library suits either.

#include "runtime/os/os.h"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
void* _aligned_malloc(size_t size, size_t alignment);
void _aligned_free(void* memory);
int rand_s(uint32_t* number);
int QueryPerformanceCounter(int64_t* ticks);
int QueryPerformanceFrequency(int64_t* ticks_per_second);
uint32_t GetCurrentProcessId(void);
// It keeps the low half of what `start` gives.
uintptr_t CreateThread(void* attributes, size_t stack_bytes, void* (*start)(void*), void* with,
                       uint32_t flags, uint32_t* number);
uint32_t WaitForSingleObject(uintptr_t handle, uint32_t milliseconds);
int CloseHandle(uintptr_t handle);
int SwitchToThread(void);
int WaitOnAddress(const void* address, const void* seen, size_t size, uint32_t milliseconds);
void WakeByAddressAll(const void* address);

// LLVM refers to these two, which MinGW lacks. The first only has to exist.
const int _fltused = 1;

// A function calls this before it takes a page of stack or more, with the size in rax. Windows
// grows a stack only if its pages are touched in order. Nothing may change but r10 and r11.
__attribute__((naked)) void __chkstk(void) {
  __asm__(
      "   lea 8(%rsp), %r10\n"
      "   mov %r10, %r11\n"
      "   sub %rax, %r11\n"
      "1: sub $4096, %r10\n"
      "   cmp %r11, %r10\n"
      "   cmovb %r11, %r10\n"
      "   test %al, (%r10)\n"
      "   cmp %r11, %r10\n"
      "   jne 1b\n"
      "   ret");
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

#define FOREVER UINT32_MAX

void* kiln_os_allocate(size_t bytes) {
  return _aligned_malloc(bytes, KILN_ARENA_ALIGNMENT);
}

void kiln_os_release(void* memory) {
  _aligned_free(memory);
}

int64_t kiln_os_nanoseconds(void) {
  const int64_t second = 1000000000;
  int64_t ticks = 0;
  int64_t rate = 1;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return (ticks / rate * second) + (ticks % rate * second / rate);
}

int32_t kiln_os_process(void) {
  return (int32_t)GetCurrentProcessId();
}

uint64_t kiln_os_random(void) {
  uint32_t low = 0;
  uint32_t high = 0;
  rand_s(&low);
  rand_s(&high);
  // Those stay zero where a sandbox forbids the call.
  return ((uint64_t)high << 32 | low) ^ (uint64_t)kiln_os_nanoseconds();
}

// Windows gives a thread the tile registers when it first uses them.
int kiln_os_request_state(uint32_t number) {
  (void)number;
  return 1;
}

int kiln_os_start_thread(uintptr_t* thread, void* (*start)(void*), void* with) {
  *thread = CreateThread(NULL, 0, start, with, 0, NULL);
  return *thread != 0;
}

void kiln_os_join_thread(uintptr_t thread) {
  WaitForSingleObject(thread, FOREVER);
  CloseHandle(thread);
}

void kiln_os_yield(void) {
  SwitchToThread();
}

void kiln_os_wait(const void* word, uint32_t seen) {
  WaitOnAddress(word, &seen, sizeof(seen), FOREVER);
}

void kiln_os_wake_all(const void* word) {
  WakeByAddressAll(word);
}
