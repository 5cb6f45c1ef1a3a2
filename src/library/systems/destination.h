#pragma once

#include <string>

#include "library/compile.h"
#include "target/platform.h"

namespace kiln {

/// What the name of a library's file asks for.
struct Destination {
  /// That of the header and the package. It lacks the suffix, and the "lib" that Unix puts first.
  std::string name;
  LibraryKind kind = LibraryKind::Shared;
  /// A suffix that belongs to one system supplies it, where the target names none.
  std::string target;
  const Platform* platform = nullptr;
  /// The file of a DLL's import library. Empty for any other.
  std::string import_library;
};

/// `file` has no folder. Throws Error if its suffix is unknown or does not fit the target.
Destination parse_destination(const std::string& file, const std::string& target);

}  // namespace kiln
