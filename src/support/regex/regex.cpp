#include "support/regex/regex.h"

#include <re2/re2.h>

#include <array>
#include <vector>

#include "support/embedded.h"
#include "support/error.h"
#include "support/strings.h"
#include "support/system/elf_records.h"
#include "support/system/shared_object.h"

// The system's static RE2 cannot be part of a shared library, so its shared one is embedded.
KILN_EMBEDDED(kiln_re2, KILN_RE2_LIBRARY);

namespace kiln {
namespace {

using re2::StringPiece;

/// The library without its name, and with the mark that makes its calls stay within it.
std::string private_copy() {
  std::string file(kiln_re2_start, kiln_re2_end);
  const auto head = get_record<Elf64_Ehdr>(file, 0);
  for (size_t number = 0; number < head.e_phnum; ++number) {
    const auto segment = get_record<Elf64_Phdr>(file, head.e_phoff + (number * head.e_phentsize));
    for (size_t place = segment.p_offset;
         segment.p_type == PT_DYNAMIC && place < segment.p_offset + segment.p_filesz;
         place += sizeof(Elf64_Dyn)) {
      if (get_record<Elf64_Dyn>(file, place).d_tag == DT_SONAME) {
        put_record(file, place, Elf64_Dyn{.d_tag = DT_SYMBOLIC});
      }
    }
  }
  return file;
}

/// RE2's functions that are not inline, with a method's object as its first parameter.
struct Functions {
  Functions() {
    const std::string string = "PNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
    find(construct, "_ZN3re23RE2C1ERKNS_11StringPieceERKNS0_7OptionsE");
    find(destroy, "_ZN3re23RE2D1Ev");
    find(match, "_ZNK3re23RE25MatchERKNS_11StringPieceEmmNS0_6AnchorEPS1_i");
    find(check_rewrite, "_ZNK3re23RE218CheckRewriteStringERKNS_11StringPieceE" + string);
    find(highest_group, "_ZN3re23RE211MaxSubmatchERKNS_11StringPieceE");
    find(replace_first, "_ZN3re23RE27ReplaceE" + string + "RKS0_RKNS_11StringPieceE");
    find(replace_all, "_ZN3re23RE213GlobalReplaceE" + string + "RKS0_RKNS_11StringPieceE");
  }

  template <typename Function>
  void find(Function*& function, const std::string& name) const {
    function = reinterpret_cast<Function*>(library.find(name));
  }

  SharedObject library = SharedObject::from_memory(private_copy());
  void (*construct)(void*, const StringPiece&, const RE2::Options&) = nullptr;
  void (*destroy)(void*) = nullptr;
  bool (*match)(const RE2*, const StringPiece&, size_t, size_t, RE2::Anchor, StringPiece*,
                int) = nullptr;
  bool (*check_rewrite)(const RE2*, const StringPiece&, std::string*) = nullptr;
  int (*highest_group)(const StringPiece&) = nullptr;
  bool (*replace_first)(std::string*, const RE2&, const StringPiece&) = nullptr;
  bool (*replace_all)(std::string*, const RE2&, const StringPiece&) = nullptr;
};

/// Never unloaded, since another thread may be matching while the program ends.
const Functions& functions() {
  static const auto* const kLoaded = new Functions();
  return *kLoaded;
}

StringPiece piece_of(std::string_view text) {
  return {text.empty() ? "" : text.data(), text.size()};
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  struct Holder {
    explicit Holder(std::string_view pattern) {
      RE2::Options options;
      options.set_log_errors(false);
      functions().construct(bytes.data(), piece_of(pattern), options);
    }
    ~Holder() { functions().destroy(bytes.data()); }
    alignas(RE2) std::array<std::byte, sizeof(RE2)> bytes;
  };
  const auto holder = std::make_shared<Holder>(pattern);
  compiled_ = {holder, reinterpret_cast<const RE2*>(holder->bytes.data())};
  if (!compiled_->ok()) {
    fail("{}", quoted(compiled_->error()));
  }
}

int Regex::group_count() const {
  return compiled_->NumberOfCapturingGroups();
}

bool Regex::match(std::string_view text, Anchor anchor, std::span<std::string_view> groups,
                  size_t start) const {
  std::vector<StringPiece> found(groups.size());
  const bool matches = functions().match(compiled_.get(), piece_of(text), start, text.size(),
                                         static_cast<RE2::Anchor>(anchor), found.data(),
                                         static_cast<int>(found.size()));
  for (size_t i = 0; matches && i < found.size(); ++i) {
    groups[i] = {found[i].data(), found[i].size()};
  }
  return matches;
}

void Regex::check_rewrite(std::string_view rewrite) const {
  if (std::string reason; !functions().check_rewrite(compiled_.get(), piece_of(rewrite), &reason)) {
    fail("the replacement {} is not valid: {}", quoted(rewrite), reason);
  }
}

int Regex::highest_group(std::string_view rewrite) {
  return functions().highest_group(piece_of(rewrite));
}

std::string Regex::replace(std::string text, std::string_view rewrite, bool is_global) const {
  (is_global ? functions().replace_all : functions().replace_first)(&text, *compiled_,
                                                                    piece_of(rewrite));
  return text;
}

}  // namespace kiln
