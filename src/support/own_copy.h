#pragma once

#include "kiln/array.h"

namespace kiln {

/// An equal array that shares no memory with the given one.
inline Array own_copy(const Array& array) {
  return Array::copy(array.dtype(), array.shape(), array.data());
}

}  // namespace kiln
