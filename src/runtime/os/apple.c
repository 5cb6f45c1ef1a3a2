// macOS and iOS, through their public interface alone. Its few functions are declared here, so that
// this compiles without an SDK.

#include <stdatomic.h>

#include "runtime/os/os.h"

struct mutex {
  int64_t words[8];
};

struct condition {
  int64_t words[6];
};

int posix_memalign(void** memory, size_t alignment, size_t size);
void free(void* memory);
uint64_t clock_gettime_nsec_np(int clock);
int getpid(void);
void arc4random_buf(void* to, size_t size);
int sysctlbyname(const char* name, void* value, size_t* size, void* new_value, size_t new_size);
int pthread_create(uintptr_t* thread, const void* attributes, void* (*start)(void*), void* with);
int pthread_join(uintptr_t thread, void** result);
// Signal n is bit n - 1.
int pthread_sigmask(int how, const uint32_t* set, uint32_t* old);
int sched_yield(void);
int pthread_mutex_init(struct mutex* mutex, const void* attributes);
int pthread_mutex_lock(struct mutex* mutex);
int pthread_mutex_unlock(struct mutex* mutex);
int pthread_cond_init(struct condition* condition, const void* attributes);
int pthread_cond_wait(struct condition* condition, struct mutex* mutex);
int pthread_cond_broadcast(struct condition* condition);

enum {
  UPTIME_CLOCK = 8,
  BLOCK_SIGNALS = 1,
  SET_SIGNAL_MASK = 3,
  // SIGILL, SIGTRAP, SIGFPE, SIGBUS, SIGSEGV and SIGSYS.
  FAULTS = (1 << 4) | (1 << 5) | (1 << 8) | (1 << 10) | (1 << 11) | (1 << 12),
  BED_COUNT = 31,
};

void* kiln_os_allocate(size_t bytes) {
  void* memory = NULL;
  return posix_memalign(&memory, KILN_ARENA_ALIGNMENT, bytes) == 0 ? memory : NULL;
}

void kiln_os_release(void* memory) {
  free(memory);
}

int64_t kiln_os_nanoseconds(void) {
  return (int64_t)clock_gettime_nsec_np(UPTIME_CLOCK);
}

int32_t kiln_os_process(void) {
  return getpid();
}

uint64_t kiln_os_random(void) {
  uint64_t bits = 0;
  arc4random_buf(&bits, sizeof(bits));
  return bits;
}

static uint64_t has(const char* feature) {
  int32_t value = 0;
  size_t size = sizeof(value);
  return sysctlbyname(feature, &value, &size, NULL, 0) == 0 && value != 0;
}

// The bits are where Linux has them.
uint64_t kiln_os_capabilities(void) {
  return has("hw.optional.arm.FEAT_DotProd") << 20 | has("hw.optional.arm.FEAT_I8MM") << (32 + 13) |
         has("hw.optional.arm.FEAT_BF16") << (32 + 14);
}

// No Mac has x86's tile registers.
int kiln_os_request_state(uint32_t number) {
  (void)number;
  return 0;
}

int kiln_os_start_thread(uintptr_t* thread, void* (*start)(void*), void* with) {
  // The thread inherits the mask.
  const uint32_t blocked = ~((uint32_t)FAULTS >> 1);
  uint32_t before = 0;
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

// Waiting on an address is public only from macOS 14.4 and iOS 17.4. So threads sleep in one of a
// few beds, which the address chooses.
struct bed {
  struct mutex mutex;
  struct condition condition;
};

// The child of a fork makes the beds again, since threads that it lacks may hold their locks.
static struct bed* bed_for(const void* word) {
  static struct bed beds[BED_COUNT];
  static _Atomic int32_t maker;  // The process that made them, negated while it does so.
  const int32_t process = getpid();
  for (int32_t seen = maker; seen != process; seen = maker) {
    if (seen == -process || !atomic_compare_exchange_strong(&maker, &seen, -process)) {
      sched_yield();
      continue;
    }
    for (int i = 0; i < BED_COUNT; ++i) {
      pthread_mutex_init(&beds[i].mutex, NULL);
      pthread_cond_init(&beds[i].condition, NULL);
    }
    maker = process;
  }
  return &beds[(uintptr_t)word % BED_COUNT];
}

void kiln_os_wait(const void* word, uint32_t seen) {
  struct bed* bed = bed_for(word);
  pthread_mutex_lock(&bed->mutex);
  if (atomic_load((const _Atomic uint32_t*)word) == seen) {
    pthread_cond_wait(&bed->condition, &bed->mutex);
  }
  pthread_mutex_unlock(&bed->mutex);
}

void kiln_os_wake_all(const void* word) {
  struct bed* bed = bed_for(word);
  pthread_mutex_lock(&bed->mutex);
  pthread_cond_broadcast(&bed->condition);
  pthread_mutex_unlock(&bed->mutex);
}
