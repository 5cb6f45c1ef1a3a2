#pragma once

#include <algorithm>
#include <cmath>

#include "kiln/array.h"

namespace kiln {

/// Whether no element of a real array is NaN or infinite.
inline bool is_finite(const Array& array) {
  if (array.dtype() == DType::Float32) {
    return std::ranges::all_of(array.values<float>(), [](float x) { return std::isfinite(x); });
  }
  for (int64_t i = 0; is_float(array.dtype()) && i < array.size(); ++i) {
    if (!std::isfinite(array.double_at(i))) {
      return false;
    }
  }
  return true;
}

}  // namespace kiln
