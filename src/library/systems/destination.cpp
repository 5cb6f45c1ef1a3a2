#include "library/systems/destination.h"

#include <algorithm>
#include <array>
#include <optional>

#include "kiln/options.h"
#include "support/ascii.h"
#include "support/error.h"
#include "support/system/shell.h"
#include "target/find_target.h"

namespace kiln {
namespace {

using Format = Platform::ObjectFormat;

struct Suffix {
  std::string_view text;
  LibraryKind kind;
  /// What stands before NAME.
  std::string_view lead;
  /// The only one that it holds.
  std::optional<Format> format;
  /// The one that it implies.
  std::string_view system;
};

constexpr auto kSuffixes = std::to_array<Suffix>({
    {".so", LibraryKind::Shared, "lib", Format::Elf},
    {".a", LibraryKind::Static, "lib"},
    {".dll", LibraryKind::Shared, "", Format::Coff, "windows"},
    {".lib", LibraryKind::Static, "", Format::Coff, "windows"},
    {".dylib", LibraryKind::Shared, "lib", Format::MachO, "macos"},
    {".c", LibraryKind::CSource},
    {".wasm", LibraryKind::WebAssembly},
});

const Platform* platform_of(const std::string& target) {
  return find_targets(target).front().platform;
}

std::string target_for(const Suffix& suffix, const std::string& target) {
  if (suffix.system.empty() || platform_of(target)->system != "linux") {
    return target;
  }
  return std::string(suffix.system) + (target == Options().target ? "" : ":" + target);
}

bool fits(const Suffix& suffix, const Platform& platform) {
  return platform.object_format != Format::WebAssembly &&
         suffix.format.value_or(platform.object_format) == platform.object_format &&
         (platform.has_system() || suffix.kind == LibraryKind::Static);
}

void require_fit(const Suffix& suffix, const std::string& file, const Destination& destination) {
  if (fits(suffix, *destination.platform)) {
    return;
  }
  std::string hint;
  for (const Suffix& other : kSuffixes) {
    if (other.kind != LibraryKind::CSource && other.kind != LibraryKind::WebAssembly &&
        fits(other, *destination.platform)) {
      hint += hint.empty() ? "write a library, as in -o " : " or -o ";
      hint += shell_word(fmt::format("{}{}{}", other.lead, destination.name, other.text));
    }
  }
  fail("'{}' cannot hold code for the target '{}'\nhint: {}", file, destination.target,
       hint.empty() ? "write a module, as in -o model.wasm" : hint);
}

/// A program names its DLLs in the code page of whichever machine it runs on.
void require_dll_name(const std::string& file) {
  constexpr std::string_view kReserved = R"(<>:"\|?*)";
  if (std::ranges::any_of(file, [&](char c) {
        return c < ' ' || c > '~' || kReserved.find(c) != std::string_view::npos;
      })) {
    fail("cannot write '{}': the name of a DLL must be plain ASCII, with none of {}", file,
         kReserved);
  }
}

}  // namespace

Destination parse_destination(const std::string& file, const std::string& target) {
  const std::string lower = to_lower(file);
  const auto* suffix = std::ranges::find_if(kSuffixes, [&](const Suffix& known) {
    return lower.ends_with(known.text) && lower != known.text;
  });
  if (suffix == kSuffixes.end()) {
    fail(
        "cannot write '{}': expected a name such as libmodel.so, libmodel.a, model.c, model.wasm, "
        "model.dll, model.lib or libmodel.dylib",
        file);
  }
  Destination destination{file.substr(0, file.size() - suffix->text.size()), suffix->kind,
                          target_for(*suffix, target)};
  if (lower.starts_with(suffix->lead) && destination.name.size() > suffix->lead.size()) {
    destination.name.erase(0, suffix->lead.size());
  }
  if (suffix->kind == LibraryKind::CSource || suffix->kind == LibraryKind::WebAssembly) {
    destination.platform = suffix->kind == LibraryKind::CSource ? &kPortableC : &kWebAssembly;
    return destination;
  }
  destination.platform = platform_of(destination.target);
  require_fit(*suffix, file, destination);
  if (suffix->text == ".dll") {
    require_dll_name(file);
    destination.import_library = destination.name + ".lib";
  }
  return destination;
}

}  // namespace kiln
