#pragma once

#include <string_view>
#include <unordered_map>

#include "kiln/array.h"

namespace kiln {

/// Lets equal arrays share their elements.
class ArrayPool {
 public:
  /// An array equal to this one: the first such that was added.
  Array add(const Array& array) {
    const std::string_view bytes(reinterpret_cast<const char*>(array.data()), array.byte_size());
    const Array& first = arrays_.try_emplace(bytes, array).first->second;
    return first.dtype() == array.dtype() && first.shape() == array.shape() ? first : array;
  }

  void clear() { arrays_.clear(); }

 private:
  std::unordered_map<std::string_view, Array> arrays_;
};

}  // namespace kiln
