#include "runtime/cpu/cpu.h"
#include "runtime/os/os.h"

#ifdef __aarch64__

int kiln_cpu_meets(const struct kiln_cpu_needs* needs) {
  const uint64_t wanted = needs->arm_capabilities | (uint64_t)needs->arm_capabilities2 << 32;
  return (kiln_os_capabilities() & wanted) == wanted;
}

uint64_t kiln_enter_float_mode(void) {
  const uint64_t subnormals_flushed = 1U << 24;
  uint64_t mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  kiln_restore_float_mode(subnormals_flushed);
  return mode;
}

void kiln_restore_float_mode(uint64_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

void kiln_pause(void) {
  __asm__ volatile("isb");
}

#endif
