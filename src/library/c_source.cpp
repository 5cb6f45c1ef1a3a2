#include "library/c_source.h"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "emit/c/printer.h"
#include "library/data.h"
#include "runtime/link_inputs.h"
#include "support/error.h"
#include "support/integers.h"

namespace kiln {
namespace {

constexpr std::string_view kOpening = R"(
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The model's weights are little-endian."
#endif

// A kernel that stays a function shows in a profile, and gives its stack back.
#ifdef __GNUC__
#define KILN_HELPER static inline __attribute__((always_inline))
#define KILN_KERNEL static __attribute__((noinline))
#else
#define KILN_HELPER static inline
#define KILN_KERNEL static
#endif

#ifdef __cplusplus
extern "C" {
#endif

)";

constexpr std::string_view kClosing = R"(
#ifdef __cplusplus
}
#endif
)";

/// A source file of the runtime, without its includes.
std::string pasted(std::string_view source) {
  std::string text;
  for (size_t start = 0; start < source.size();) {
    const size_t end = std::min(source.find('\n', start), source.size() - 1) + 1;
    const std::string_view line = source.substr(start, end - start);
    if (!line.starts_with("#include") && !(line == "\n" && text.ends_with("\n\n"))) {
      text += line;
    }
    start = end;
  }
  return text + "\n";
}

/// Puts the model's prefix on the names that start with kiln_ or KILN_.
std::string with_prefix(std::string_view code, const std::string& prefix) {
  const std::string macro_prefix = capitals(prefix);
  std::string text;
  for (size_t i = 0; i < code.size(); ++i) {
    const auto before = static_cast<unsigned char>(i == 0 ? ' ' : code[i - 1]);
    const std::string_view start = code.substr(i, 5);
    if ((start == "kiln_" || start == "KILN_") && before != '_' && std::isalnum(before) == 0) {
      text += start == "kiln_" ? prefix : macro_prefix;
      i += 4;
    }
    text += code[i];
  }
  return text;
}

/// Whole words compile several times faster than bytes, and align the data.
std::string print_words(std::string data) {
  constexpr size_t kWordsPerLine = 4;
  data.resize(round_up(std::ssize(data), 8));
  std::string text;
  text.reserve(3 * data.size());
  for (size_t i = 0; i < data.size() / 8; ++i) {
    uint64_t word = 0;
    std::memcpy(&word, &data[8 * i], sizeof(word));
    text += fmt::format("{}0x{:x}u,", i % kWordsPerLine == 0 ? "\n  " : " ", word);
  }
  return text;
}

/// The parts of the runtime that only some models need.
std::string optional_sources(const Contents& contents) {
  const std::set<std::string> called = contents.called_functions();
  std::string text;
  if (called.contains("kiln_top_k") || called.contains("kiln_sort") ||
      called.contains("kiln_first_equal")) {
    text += pasted(runtime::portable_sources().top_k);
  }
  if (called.contains("kiln_text_decode_image")) {
    fail(
        "the model decodes images, which generated C cannot\n"
        "hint: make a .so or .a library, or feed the decoded tensor instead");
  }
  if (contents.calls_routines()) {
    for (const std::string_view source : runtime::routine_sources(called)) {
      text += pasted(source);
    }
  }
  return text;
}

/// The inputs and outputs of one run. At least one, since C has no empty arrays.
size_t most_tensors(const Contents& contents) {
  size_t most = 1;
  for (const plan::Plan& plan : contents.signatures()) {
    most = std::max(most, plan.inputs.size() + plan.outputs.size());
  }
  return most;
}

}  // namespace

std::string make_c_source(const Contents& contents, const std::string& prefix) {
  const kernels::Program& program = contents.levels.at(0).program;
  const runtime::PortableSources sources = runtime::portable_sources();
  const std::string data = make_data(contents, /*is_for_c=*/true).joined();
  const int64_t words = ceil_div(std::ssize(data), 8);

  std::string before(kOpening);
  before += fmt::format("#define KILN_USES_HEAP {}\n", contents.memory.slot_count > 0 ? 1 : 0);
  before += fmt::format("#define KILN_MOST_TENSORS {}\n\n", most_tensors(contents));
  before += pasted(sources.abi) + pasted(sources.session_header);
  before += fmt::format(
      "// The description, the weights, the initial state, and the names and messages.\n"
      "static const union kiln_constant_data {{\n  uint64_t words[{}];\n  float scales[{}];\n"
      "  struct kiln_description description;\n}} kiln_constants = {{{{",
      words, 2 * words);

  std::string after = "\n}};\n\n#define kiln_data ((const char*)&kiln_constants)\n\n";
  after += pasted(sources.interface) + pasted(sources.calls);
  after += pasted(contents.has_several_signatures() ? sources.several_signatures
                                                    : sources.one_signature);
  after += optional_sources(contents);
  after += emit::print_c(program.module) + std::string(sources.session) + std::string(kClosing);
  return with_prefix(before, prefix) + print_words(data) + with_prefix(after, prefix);
}

}  // namespace kiln
