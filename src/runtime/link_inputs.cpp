#include "runtime/link_inputs.h"

#include "support/embedded.h"
#include "support/error.h"

#define KILN_CONTENT(label) {label##_start, label##_end}

#define KILN_BUILT(label, platform, name) KILN_EMBEDDED(label, "src/runtime/" platform "/" name);
#include "built_files.inc"
#undef KILN_BUILT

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

std::string_view built_file(std::string_view platform, std::string_view name) {
  struct File {
    std::string_view platform;
    std::string_view name;
    std::string_view content;
  };
  static const std::vector<File> files{
#define KILN_BUILT(label, platform, name) {platform, name, KILN_CONTENT(label)},
#include "built_files.inc"
#undef KILN_BUILT
  };
  for (const File& file : files) {
    if (file.platform == platform && file.name == name) {
      return file.content;
    }
  }
  internal_error(fmt::format("{} was not built for {}", name, platform));
}

std::string_view image_decoders(std::string_view platform) {
  return platform == KILN_OWN_PLATFORM ? std::string_view KILN_CONTENT(kiln_images) : "";
}

WebAssemblyParts webassembly_parts() {
  return {built_file("wasm32", "runtime.o"), KILN_CONTENT(kiln_wasm_loader),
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
