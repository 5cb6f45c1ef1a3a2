#include "runtime/link_inputs.h"

#include "support/error.h"

// Declares the bounds of an embedded file. Its path starts at the build or source folder.
#define KILN_EMBEDDED(label, path)                                              \
  asm(".pushsection .rodata\n.hidden " #label "_start, " #label "_end\n" #label \
      "_start:\n.incbin \"" path "\"\n" #label "_end:\n.popsection");           \
  extern "C" __attribute__((visibility("hidden"))) const char label##_start[], label##_end[]

#define KILN_CONTENT(label) {label##_start, label##_end}

// Defines a function that gives the Build which CMakeLists.txt makes for a platform.
#define KILN_BUILD(label, platform)                                           \
  KILN_EMBEDDED(label##_runtime, "src/runtime/" platform "/runtime.o");       \
  KILN_EMBEDDED(label##_runner, "src/runtime/" platform "/runner");           \
  KILN_EMBEDDED(label##_c, "src/runtime/" platform "/libc.so.6");             \
  KILN_EMBEDDED(label##_m, "src/runtime/" platform "/libm.so.6");             \
  KILN_EMBEDDED(label##_pthread, "src/runtime/" platform "/libpthread.so.0"); \
  static kiln::runtime::Build label() {                                       \
    return {platform,                                                         \
            {{"runtime.o", KILN_CONTENT(label##_runtime)},                    \
             {"libm.so", KILN_CONTENT(label##_m)},                            \
             {"libpthread.so", KILN_CONTENT(label##_pthread)},                \
             {"libc.so", KILN_CONTENT(label##_c)}},                           \
            KILN_CONTENT(label##_runner)};                                    \
  }

KILN_BUILD(kiln_x86_64, "x86_64-linux-gnu")
KILN_BUILD(kiln_aarch64, "aarch64-linux-gnu")

KILN_EMBEDDED(kiln_abi, "src/runtime/core/abi.h");
KILN_EMBEDDED(kiln_session, "src/runtime/core/session.h");
KILN_EMBEDDED(kiln_interface, "src/runtime/core/interface.c");
KILN_EMBEDDED(kiln_calls, "src/runtime/core/calls.h");
KILN_EMBEDDED(kiln_one, "src/runtime/core/one_signature.c");
KILN_EMBEDDED(kiln_several, "src/runtime/core/several_signatures.c");
KILN_EMBEDDED(kiln_portable, "src/runtime/os/none.inc");
KILN_EMBEDDED(kiln_top_k, "src/runtime/core/top_k.c");

namespace kiln::runtime {

Build build_for(std::string_view platform) {
  for (const Build& build : {kiln_x86_64(), kiln_aarch64()}) {
    if (build.platform == platform) {
      return build;
    }
  }
  internal_error("the runtime was not built for this platform");
}

PortableSources portable_sources() {
  return {KILN_CONTENT(kiln_abi),       KILN_CONTENT(kiln_session), KILN_CONTENT(kiln_top_k),
          KILN_CONTENT(kiln_interface), KILN_CONTENT(kiln_calls),   KILN_CONTENT(kiln_one),
          KILN_CONTENT(kiln_several),   KILN_CONTENT(kiln_portable)};
}

}  // namespace kiln::runtime
