// The few functions of Linux's C library that the runtime uses. They are declared here so that it
// compiles for another architecture without that architecture's headers.

#ifndef KILN_RUNTIME_SYSTEM_H
#define KILN_RUNTIME_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

// A sigset_t: signal n is bit n - 1.
struct kiln_signals {
  uint64_t words[16];
};

void* aligned_alloc(size_t alignment, size_t size);
void free(void* memory);
void* memcpy(void* to, const void* from, size_t size);
void* memset(void* to, int byte, size_t size);
int madvise(void* start, size_t size, int advice);
int pthread_create(unsigned long* thread, const void* attributes, void* (*start)(void*),
                   void* with);
int pthread_join(unsigned long thread, void** result);
int pthread_sigmask(int how, const struct kiln_signals* set, struct kiln_signals* old);
int sched_yield(void);
int getpid(void);
long syscall(long number, ...);
int clock_gettime(int clock, int64_t* seconds_and_nanoseconds);
unsigned long getauxval(unsigned long key);

// The library's read-only data, which is generated.
extern const char kiln_data[] __attribute__((visibility("hidden")));

enum {
  KILN_ARENA_ALIGNMENT = 64,
  KILN_CLOCK_MONOTONIC = 1,
  KILN_ADVISE_HUGE_PAGES = 14,
  KILN_HARDWARE_CAPABILITIES = 16,
  KILN_BLOCK_SIGNALS = 0,
  KILN_SET_SIGNAL_MASK = 2,
  KILN_FUTEX_WAIT = 128,
  KILN_FUTEX_WAKE = 129,
#ifdef __x86_64__
  KILN_SYSCALL_FUTEX = 202,
  KILN_SYSCALL_GETRANDOM = 318,
#else
  KILN_SYSCALL_FUTEX = 98,
  KILN_SYSCALL_GETRANDOM = 278,
#endif
};

static inline int64_t kiln_nanoseconds(void) {
  int64_t time[2] = {0, 0};
  clock_gettime(KILN_CLOCK_MONOTONIC, time);
  return (time[0] * 1000000000) + time[1];
}

#endif
