#pragma once

#include <functional>
#include <vector>

#include "kiln/array.h"

namespace kiln {

/// For each output of a run, the caller's array for it, or null. It is empty if all are null. They
/// may overlap the inputs, but not each other.
using Destinations = std::vector<const Array*>;

inline bool overlap(const Array& a, const Array& b) {
  return a.size() > 0 && b.size() > 0 && std::less()(a.data(), b.data() + b.byte_size()) &&
         std::less()(b.data(), a.data() + a.byte_size());
}

}  // namespace kiln
