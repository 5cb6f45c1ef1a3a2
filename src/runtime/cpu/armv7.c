#include "runtime/cpu/cpu.h"
#include "runtime/os/os.h"

#ifdef __arm__

int kiln_cpu_meets(const struct kiln_cpu_needs* needs) {
  return (kiln_os_capabilities() & needs->arm_capabilities) == needs->arm_capabilities;
}

// Vectors always round to nearest and flush subnormals. This makes scalars agree with them.
uint64_t kiln_enter_float_mode(void) {
  const uint32_t subnormals_flushed = 1U << 24;
  const uint32_t mode = __builtin_arm_get_fpscr();
  __builtin_arm_set_fpscr(subnormals_flushed);
  return mode;
}

void kiln_restore_float_mode(uint64_t mode) {
  __builtin_arm_set_fpscr((uint32_t)mode);
}

void kiln_pause(void) {
  __builtin_arm_yield();
}

#endif
