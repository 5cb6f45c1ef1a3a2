#pragma once

// The texts that go with a WebAssembly module. Names from a model enter them only as JSON strings.

#include <string>

#include "library/contents.h"

namespace kiln {

/// The signatures and messages as JSON, which the loader reads from the module.
std::string describe_for_loader(const Contents& contents);

/// An ES module that by default loads the file of this name beside it.
std::string make_javascript_loader(const std::string& file);

std::string make_typescript_types(const Contents& contents);

}  // namespace kiln
