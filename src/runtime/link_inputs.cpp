#include "runtime/link_inputs.h"

#include "support/embedded.h"
#include "support/error.h"

#define KILN_CONTENT(label) {label##_start, label##_end}

// Defines a function that gives the Build which CMakeLists.txt makes for a platform.
#define KILN_BUILD(label, platform)                                           \
  KILN_EMBEDDED(label##_runtime, "src/runtime/" platform "/runtime.o");       \
  KILN_EMBEDDED(label##_runner, "src/runtime/" platform "/runner");           \
  KILN_EMBEDDED(label##_c, "src/runtime/" platform "/libc.so.6");             \
  KILN_EMBEDDED(label##_m, "src/runtime/" platform "/libm.so.6");             \
  KILN_EMBEDDED(label##_pthread, "src/runtime/" platform "/libpthread.so.0"); \
  KILN_EMBEDDED(label##_text, "src/runtime/" platform "/text.o");             \
  static kiln::runtime::Build label() {                                       \
    return {platform,                                                         \
            {{"runtime.o", KILN_CONTENT(label##_runtime)},                    \
             {"libm.so", KILN_CONTENT(label##_m)},                            \
             {"libpthread.so", KILN_CONTENT(label##_pthread)},                \
             {"libc.so", KILN_CONTENT(label##_c)}},                           \
            KILN_CONTENT(label##_runner),                                     \
            KILN_CONTENT(label##_text)};                                      \
  }

KILN_BUILD(kiln_x86_64, "x86_64-linux-gnu")
KILN_BUILD(kiln_aarch64, "aarch64-linux-gnu")

KILN_EMBEDDED(kiln_wasm_runtime, "src/runtime/wasm32/runtime.o");
KILN_EMBEDDED(kiln_wasm_loader, "src/runtime/javascript/loader.mjs");
KILN_EMBEDDED(kiln_wasm_types, "src/runtime/javascript/loader.d.mts");
KILN_EMBEDDED(kiln_wasm_runner, "src/runtime/javascript/runner.mjs");

KILN_EMBEDDED(kiln_abi, "src/runtime/core/abi.h");
KILN_EMBEDDED(kiln_session, "src/runtime/core/session.h");
KILN_EMBEDDED(kiln_interface, "src/runtime/core/interface.c");
KILN_EMBEDDED(kiln_calls, "src/runtime/core/calls.h");
KILN_EMBEDDED(kiln_one, "src/runtime/core/one_signature.c");
KILN_EMBEDDED(kiln_several, "src/runtime/core/several_signatures.c");
KILN_EMBEDDED(kiln_portable, "src/runtime/os/none.inc");
KILN_EMBEDDED(kiln_top_k, "src/runtime/core/top_k.c");
KILN_EMBEDDED(kiln_images, "src/runtime/images.o");
KILN_EMBEDDED(kiln_text_header, "src/runtime/text/text.h");
KILN_EMBEDDED(kiln_wire_header, "src/runtime/text/wire.h");
KILN_EMBEDDED(kiln_regex_header, "src/runtime/text/regex_program.h");

#define KILN_TEXT_FILES(each)                                                                     \
  each(job) each(calls) each(base64) each(bytes) each(csv) each(example) each(hash) each(numbers) \
      each(regex) each(table) each(tensor) each(unicode) each(wav) each(words)
#define KILN_EMBED_TEXT(name) KILN_EMBEDDED(kiln_source_##name, "src/runtime/text/" #name ".c");
KILN_TEXT_FILES(KILN_EMBED_TEXT)

namespace kiln::runtime {

Build build_for(std::string_view platform) {
  for (Build build : {kiln_x86_64(), kiln_aarch64()}) {
    if (build.platform == platform) {
      if (platform == KILN_OWN_PLATFORM) {
        build.images = KILN_CONTENT(kiln_images);
      }
      return build;
    }
  }
  internal_error("the runtime was not built for this platform");
}

WebAssemblyParts webassembly_parts() {
  return {KILN_CONTENT(kiln_wasm_runtime), KILN_CONTENT(kiln_wasm_loader),
          KILN_CONTENT(kiln_wasm_types), KILN_CONTENT(kiln_wasm_runner)};
}

PortableSources portable_sources() {
  return {KILN_CONTENT(kiln_abi),       KILN_CONTENT(kiln_session), KILN_CONTENT(kiln_top_k),
          KILN_CONTENT(kiln_interface), KILN_CONTENT(kiln_calls),   KILN_CONTENT(kiln_one),
          KILN_CONTENT(kiln_several),   KILN_CONTENT(kiln_portable)};
}

std::vector<std::string_view> routine_sources(const std::set<std::string>& functions) {
  std::string needed = " job calls ";
#define KILN_ROUTINE(enumerator, name, files) \
  needed += functions.contains("kiln_text_" #name) ? files " " : "";
#include "runtime/text/routines.inc"
#undef KILN_ROUTINE
  std::vector<std::string_view> sources{KILN_CONTENT(kiln_text_header)};
  if (needed.find(" regex ") != std::string::npos) {
    sources.push_back(KILN_CONTENT(kiln_regex_header));
  }
  if (needed.find(" wire ") != std::string::npos) {
    sources.push_back(KILN_CONTENT(kiln_wire_header));
  }
#define KILN_ADD_IF_NEEDED(name)                         \
  if (needed.find(" " #name " ") != std::string::npos) { \
    sources.push_back(KILN_CONTENT(kiln_source_##name)); \
  }
  KILN_TEXT_FILES(KILN_ADD_IF_NEEDED)
  return sources;
}

}  // namespace kiln::runtime
