#pragma once

// Arrays, taken along their first axis.

#include <optional>
#include <vector>

#include "kiln/named_arrays.h"

namespace kiln::serve {

/// Nothing unless there are arrays, and they all have the same number.
std::optional<int64_t> count_rows(const NamedArrays& arrays);

/// There must be at least one, and they must agree in their type and their other axes.
Array join_rows(const std::vector<Array>& parts);

Array copy_rows(const Array& array, int64_t first, int64_t count);

}  // namespace kiln::serve
