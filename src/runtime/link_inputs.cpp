#include "runtime/link_inputs.h"

// Declares the bounds of an embedded file. Its path starts at the build or source folder.
#define KILN_EMBEDDED(label, path)                                              \
  asm(".pushsection .rodata\n.hidden " #label "_start, " #label "_end\n" #label \
      "_start:\n.incbin \"" path "\"\n" #label "_end:\n.popsection");           \
  extern "C" __attribute__((visibility("hidden"))) const char label##_start[], label##_end[]

#define KILN_EMBEDDED_FOR(architecture)                                                    \
  KILN_EMBEDDED(kiln_##architecture##_runtime, "src/runtime/" #architecture "/runtime.o"); \
  KILN_EMBEDDED(kiln_##architecture##_runner, "src/runtime/" #architecture "/runner");     \
  KILN_EMBEDDED(kiln_##architecture##_c, "src/runtime/" #architecture "/libc.so.6");       \
  KILN_EMBEDDED(kiln_##architecture##_m, "src/runtime/" #architecture "/libm.so.6");       \
  KILN_EMBEDDED(kiln_##architecture##_pthread, "src/runtime/" #architecture "/libpthread.so.0")

KILN_EMBEDDED_FOR(x86_64);
KILN_EMBEDDED_FOR(aarch64);
KILN_EMBEDDED(kiln_abi, "src/runtime/core/abi.h");
KILN_EMBEDDED(kiln_session, "src/runtime/core/session.h");
KILN_EMBEDDED(kiln_interface, "src/runtime/core/interface.c");
KILN_EMBEDDED(kiln_calls, "src/runtime/core/calls.h");
KILN_EMBEDDED(kiln_one, "src/runtime/core/one_signature.c");
KILN_EMBEDDED(kiln_several, "src/runtime/core/several_signatures.c");
KILN_EMBEDDED(kiln_portable, "src/runtime/os/none.inc");
KILN_EMBEDDED(kiln_top_k, "src/runtime/core/top_k.c");

namespace kiln::runtime {

std::vector<LinkInput> link_inputs(Target::Architecture architecture) {
  if (architecture == Target::Architecture::X86) {
    return {{"runtime.o", {kiln_x86_64_runtime_start, kiln_x86_64_runtime_end}},
            {"libm.so", {kiln_x86_64_m_start, kiln_x86_64_m_end}},
            {"libpthread.so", {kiln_x86_64_pthread_start, kiln_x86_64_pthread_end}},
            {"libc.so", {kiln_x86_64_c_start, kiln_x86_64_c_end}}};
  }
  return {{"runtime.o", {kiln_aarch64_runtime_start, kiln_aarch64_runtime_end}},
          {"libm.so", {kiln_aarch64_m_start, kiln_aarch64_m_end}},
          {"libpthread.so", {kiln_aarch64_pthread_start, kiln_aarch64_pthread_end}},
          {"libc.so", {kiln_aarch64_c_start, kiln_aarch64_c_end}}};
}

std::string_view runner_program(Target::Architecture architecture) {
  if (architecture == Target::Architecture::X86) {
    return {kiln_x86_64_runner_start, kiln_x86_64_runner_end};
  }
  return {kiln_aarch64_runner_start, kiln_aarch64_runner_end};
}

PortableSources portable_sources() {
  return {{kiln_abi_start, kiln_abi_end},         {kiln_session_start, kiln_session_end},
          {kiln_top_k_start, kiln_top_k_end},     {kiln_interface_start, kiln_interface_end},
          {kiln_calls_start, kiln_calls_end},     {kiln_one_start, kiln_one_end},
          {kiln_several_start, kiln_several_end}, {kiln_portable_start, kiln_portable_end}};
}

}  // namespace kiln::runtime
