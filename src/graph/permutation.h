#pragma once

#include <cstddef>
#include <vector>

namespace kiln {

/// The permutation of axes that undoes `permutation`.
inline std::vector<int> inverse_of(const std::vector<int>& permutation) {
  std::vector<int> inverse(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) {
    inverse[permutation[i]] = static_cast<int>(i);
  }
  return inverse;
}

}  // namespace kiln
