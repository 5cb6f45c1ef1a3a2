#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::runtime {

/// A file that runtime/platforms builds for a platform: "runtime.o", "text.o" with the routines,
/// the program "runner", or a stand-in for one of the system's libraries. Linking with those
/// records them as needed, without a toolchain for the target.
std::string_view built_file(std::string_view platform, std::string_view name);

/// The object file of runtime/images, which is empty for any platform but kiln's own.
std::string_view image_decoders(std::string_view platform);

/// The runtime's object file for WebAssembly, and the files of runtime/javascript.
struct WebAssemblyParts {
  std::string_view object;
  std::string_view loader;
  std::string_view types;
  std::string_view runner;
};
WebAssemblyParts webassembly_parts();

/// The text of the files that generated C takes over.
struct PortableSources {
  std::string_view abi;
  std::string_view session_header;
  std::string_view top_k;
  std::string_view interface;
  std::string_view calls;
  std::string_view one_signature;
  std::string_view several_signatures;
  std::string_view session;
};
PortableSources portable_sources();

/// The files of runtime/text that code which calls these functions needs, headers first.
std::vector<std::string_view> routine_sources(const std::set<std::string>& functions);

}  // namespace kiln::runtime
