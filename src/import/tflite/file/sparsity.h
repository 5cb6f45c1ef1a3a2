#pragma once

#include <span>
#include <vector>

#include "import/tflite/file/model.h"
#include "kiln/array.h"

namespace kiln::tflite {

/// Where each stored value of a sparse tensor lies in the flattened dense one. Throws Error if the
/// tensor's description is inconsistent.
std::vector<int64_t> sparse_positions(const Tensor& tensor);

/// dense[positions[i]] = values[i]
void scatter_elements(const Array& values, std::span<const int64_t> positions, Array& dense);

}  // namespace kiln::tflite
