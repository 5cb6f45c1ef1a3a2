#pragma once

#include <string>
#include <vector>

#include "graph/type.h"
#include "kiln/array.h"
#include "kiln/info.h"

namespace kiln {

/// Checks an array that is fed to `input`, and narrows or quantises it if that is all it needs.
/// Returns a note on what was done, or an empty string. Throws Error if it does not suit.
std::string adapt_to_input(Array& array, const TensorInfo& input);

/// `value` in the type and shape of `input`. Throws Error if that type cannot hold it.
Array convert_binding(const Array& value, const TensorInfo& input);

/// Whether there is an array that `adapt_to_input` accepts for both inputs.
bool take_the_same_array(const TensorInfo& a, const TensorInfo& b);

}  // namespace kiln
