// Preloaded, this hides AVX-512, AMX and VNNI from every engine in the process, since most have no
// setting for that. Linux makes CPUID fault, and the handler answers in its place.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static long allow_cpuid(int is_allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed);
}

static void answer(int number, siginfo_t* cause, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const void* code = (const void*)registers[REG_RIP];  // NOLINT(performance-no-int-to-ptr)
  if (cause->si_code != SI_KERNEL || memcmp(code, "\x0f\xa2", 2) != 0) {
    signal(number, SIG_DFL);  // A real fault, which now happens again.
    return;
  }
  const unsigned leaf = registers[REG_RAX];
  const unsigned subleaf = registers[REG_RCX];
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  allow_cpuid(1);
  __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
  allow_cpuid(0);
  if (leaf == 7 && subleaf == 0) {
    ebx &=
        ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
    ecx &= ~(bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG |
             bit_AVX512VPOPCNTDQ | bit_GFNI);
    edx &= ~(bit_AVX512FP16 | bit_AMXBF16 | bit_AMXTILE | bit_AMXINT8);
  } else if (leaf == 7) {
    eax = edx = 0;  // Only later extensions are listed there.
  }
  registers[REG_RAX] = eax;
  registers[REG_RBX] = ebx;
  registers[REG_RCX] = ecx;
  registers[REG_RDX] = edx;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
  const struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  if (sigaction(SIGSEGV, &action, NULL) != 0 || allow_cpuid(0) != 0) {
    perror("--avx2 needs a machine that lists cpuid_fault in /proc/cpuinfo");
    _exit(1);
  }
}
