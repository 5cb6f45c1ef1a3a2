// All that the runtime asks of an operating system. Each system has a file here that defines it.
#ifndef KILN_RUNTIME_OS_H
#define KILN_RUNTIME_OS_H

#include <stddef.h>
#include <stdint.h>

// Declared here so that the runtime compiles without the headers of the target's C library.
void* memcpy(void* to, const void* from, size_t size);
void* memset(void* to, int byte, size_t size);

// The library's read-only data, which is generated.
extern const char kiln_data[] __attribute__((visibility("hidden")));

#ifndef KILN_ARENA_ALIGNMENT
enum { KILN_ARENA_ALIGNMENT = 64 };
#endif

// Aligned as an arena.
void* kiln_os_allocate(size_t bytes);
void kiln_os_release(void* memory);

// From a clock that never goes back.
int64_t kiln_os_nanoseconds(void);
// Differs in the child of a fork, and is never zero.
int32_t kiln_os_process(void);
uint64_t kiln_os_random(void);
// The processor's features, where only the system can tell them: AT_HWCAP, and AT_HWCAP2 above it.
uint64_t kiln_os_capabilities(void);
// Asks that every thread may use a set of registers, by its number. Gives 0 if that is refused.
int kiln_os_request_state(uint32_t number);

// Gives 0 if it fails. The thread gets no signals but those that it causes.
int kiln_os_start_thread(uintptr_t* thread, void* (*start)(void*), void* with);
void kiln_os_join_thread(uintptr_t thread);
void kiln_os_yield(void);
// Sleeps if the 32 bits at `word` still hold `seen`. It may wake for no reason.
void kiln_os_wait(const void* word, uint32_t seen);
void kiln_os_wake_all(const void* word);

#endif
