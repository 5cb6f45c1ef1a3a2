#include "runtime/cpu/cpu.h"
#include "runtime/os/os.h"

#ifdef __riscv

int kiln_cpu_meets(const struct kiln_cpu_needs* needs) {
  return (kiln_os_capabilities() & needs->riscv_extensions) == needs->riscv_extensions;
}

// RISC-V has no mode that flushes subnormals.
uint64_t kiln_enter_float_mode(void) {
  uint64_t mode = 0;
  __asm__ volatile("fscsr %0, zero" : "=r"(mode));
  return mode;
}

void kiln_restore_float_mode(uint64_t mode) {
  __asm__ volatile("fscsr %0" : : "r"(mode));
}

// The encoding of `pause`, which is a fence that orders nothing where that is unknown.
void kiln_pause(void) {
  __asm__ volatile(".insn i 0x0F, 0, x0, x0, 0x010");
}

#endif
