#include "runtime/cpu/cpu.h"

#include "runtime/os/os.h"

#ifdef __x86_64__

static int has_all(uint64_t bits, uint64_t wanted) {
  return (bits & wanted) == wanted;
}

struct registers {
  uint32_t eax, ebx, ecx, edx;
};

static struct registers identify(uint32_t leaf, uint32_t part) {
  struct registers result;
  __asm__ volatile("cpuid"
                   : "=a"(result.eax), "=b"(result.ebx), "=c"(result.ecx), "=d"(result.edx)
                   : "a"(leaf), "c"(part));
  return result;
}

int kiln_cpu_meets(const struct kiln_cpu_needs* needs) {
  if (!has_all(identify(1, 0).ecx, needs->leaf1_ecx)) {
    return 0;
  }
  if (needs->saved_registers != 0) {
    uint32_t saved = 0;
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    if (!has_all(saved, needs->saved_registers)) {
      return 0;
    }
  }
  const struct registers none = {0, 0, 0, 0};
  const struct registers extended = identify(0, 0).eax >= 7 ? identify(7, 0) : none;
  const struct registers further = extended.eax >= 1 ? identify(7, 1) : none;
  return has_all(extended.ebx, needs->leaf7_ebx) && has_all(extended.ecx, needs->leaf7_ecx) &&
         has_all(extended.edx, needs->leaf7_edx) && has_all(further.eax, needs->leaf7_1_eax) &&
         (needs->granted_state == 0 || kiln_os_request_state(needs->granted_state));
}

uint64_t kiln_enter_float_mode(void) {
  const uint32_t exceptions_masked = 0x1F80;
  const uint32_t subnormals_flushed = 0x8040;
  const uint32_t mode = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(exceptions_masked | subnormals_flushed);
  return mode;
}

void kiln_restore_float_mode(uint64_t mode) {
  __builtin_ia32_ldmxcsr((uint32_t)mode);
}

void kiln_pause(void) {
  __builtin_ia32_pause();
}

#endif
