/* Apple's forms of the functions that glibc lacks or has otherwise, for mach_on_linux.py. */

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

uint64_t apple_clock_gettime_nsec_np(int clock) {
  (void)clock;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (time.tv_sec * 1000000000ULL) + time.tv_nsec;
}

/* The variable FEATURES lists the names that it knows. */
int apple_sysctlbyname(const char* name, int32_t* value) {
  const char* features = getenv("FEATURES");
  if (features == NULL || strstr(features, name) == NULL) {
    return -1;
  }
  *value = 1;
  return 0;
}

/* Signals have other numbers here, and no test sends one. */
int apple_pthread_sigmask(void) {
  return 0;
}

void apple___bzero(void* to, size_t size) {
  memset(to, 0, size);
}

void apple_dyld_stub_binder(void) {
  abort();
}

#ifdef __aarch64__
/* Apple passes variable arguments on the stack, where Linux has the ninth. */
int apple_snprintf(char* to, size_t room, const char* format, long x3, long x4, long x5, long x6,
                   long x7, int64_t bits) {
  double real = 0;
  memcpy(&real, &bits, sizeof(real));
  return snprintf(to, room, format, bits, real); /* The format finds the one of its kind. */
}
#endif
