#pragma once

#include <cstddef>

namespace kiln {

/// An element of an Array of strings is null for the empty string, and else points to one of these.
/// It is the runtime's kiln_string, so routines read such an array as it is.
struct StringElement {
  const char* data;
  size_t size;
};

}  // namespace kiln
