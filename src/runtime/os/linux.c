// Linux, with glibc, musl or Android's Bionic. The few functions of its C library are declared
// here, so that this compiles for another architecture without that architecture's headers.

#include "runtime/os/os.h"

// The longest sigset_t: signal n is bit n - 1.
struct signals {
  uint64_t words[16];
};

// Android has had the standard name only since API level 28.
#ifdef __ANDROID__
#define aligned_alloc memalign
#endif

void* aligned_alloc(size_t alignment, size_t size);
void free(void* memory);
int madvise(void* start, size_t size, int advice);
int pthread_create(uintptr_t* thread, const void* attributes, void* (*start)(void*), void* with);
int pthread_join(uintptr_t thread, void** result);
int pthread_sigmask(int how, const struct signals* set, struct signals* old);
int sched_yield(void);
int getpid(void);
long syscall(long number, ...);
// Under this name it counts in longs, even where time_t has become wider.
int clock_gettime(int clock, long* seconds_and_nanoseconds);
unsigned long getauxval(unsigned long key);

enum {
  HUGE_PAGE = 2 << 20,
  MONOTONIC_CLOCK = 1,
  ADVISE_HUGE_PAGES = 14,
  HARDWARE_CAPABILITIES = 16,
  MORE_HARDWARE_CAPABILITIES = 26,
  BLOCK_SIGNALS = 0,
  SET_SIGNAL_MASK = 2,
  FUTEX_WAIT = 128,
  FUTEX_WAKE = 129,
#ifdef __x86_64__
  SYSCALL_FUTEX = 202,
  SYSCALL_GETRANDOM = 318,
#elif defined(__arm__)
  SYSCALL_FUTEX = 240,
  SYSCALL_GETRANDOM = 384,
#else
  SYSCALL_FUTEX = 98,
  SYSCALL_GETRANDOM = 278,
#endif
};

// Large blocks ask for huge pages, which spares the kernels most of their TLB misses.
void* kiln_os_allocate(size_t bytes) {
  const size_t alignment = bytes >= HUGE_PAGE / 4 ? HUGE_PAGE : KILN_ARENA_ALIGNMENT;
  const size_t rounded = (bytes + alignment) & ~(alignment - 1);
  void* memory = aligned_alloc(alignment, rounded);
  if (memory != NULL && alignment == HUGE_PAGE) {
    madvise(memory, rounded, ADVISE_HUGE_PAGES);
  }
  return memory;
}

void kiln_os_release(void* memory) {
  free(memory);
}

int64_t kiln_os_nanoseconds(void) {
  long time[2] = {0, 0};
  clock_gettime(MONOTONIC_CLOCK, time);
  return ((int64_t)time[0] * 1000000000) + time[1];
}

int32_t kiln_os_process(void) {
  return getpid();
}

uint64_t kiln_os_random(void) {
  // This stays only where a sandbox forbids the call.
  uint64_t bits = (uint64_t)kiln_os_nanoseconds() ^ ((uint64_t)getpid() << 40);
  syscall(SYSCALL_GETRANDOM, &bits, sizeof(bits), 0);
  return bits;
}

uint64_t kiln_os_capabilities(void) {
  const uint64_t more = getauxval(MORE_HARDWARE_CAPABILITIES);
  return (uint32_t)getauxval(HARDWARE_CAPABILITIES) | more << 32;
}

#ifdef __x86_64__
// Linux refuses if a thread has a signal stack that is too small for the registers.
int kiln_os_request_state(uint32_t number) {
  const long arch_prctl = 158;
  const long request_permission = 0x1023;
  return syscall(arch_prctl, request_permission, (long)number) == 0;
}
#endif

int kiln_os_start_thread(uintptr_t* thread, void* (*start)(void*), void* with) {
  // The thread inherits the mask, which leaves it SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and
  // SIGSYS.
  const uint64_t faults = (1U << 4) | (1U << 5) | (1U << 7) | (1U << 8) | (1U << 11) | (1U << 31);
  const struct signals blocked = {{~(faults >> 1)}};
  struct signals before;
  pthread_sigmask(BLOCK_SIGNALS, &blocked, &before);
  const int is_started = pthread_create(thread, NULL, start, with) == 0;
  pthread_sigmask(SET_SIGNAL_MASK, &before, NULL);
  return is_started;
}

void kiln_os_join_thread(uintptr_t thread) {
  pthread_join(thread, NULL);
}

void kiln_os_yield(void) {
  sched_yield();
}

void kiln_os_wait(const void* word, uint32_t seen) {
  syscall(SYSCALL_FUTEX, word, FUTEX_WAIT, seen, NULL);
}

void kiln_os_wake_all(const void* word) {
  syscall(SYSCALL_FUTEX, word, FUTEX_WAKE, INT32_MAX);
}
