#pragma once

// Tensors as TensorFlow Serving spells them: nested lists, or a bare value for a scalar.

#include <span>
#include <string>

#include "kiln/named_arrays.h"
#include "support/formats/json.h"

namespace kiln {

/// An empty list hides the axes after it, which then come from `declared`, where -1 means open.
/// Throws an Error that names the element if the lists are uneven, or `dtype` cannot hold a value.
Array array_from_json(const Json& value, DType dtype, std::span<const int64_t> declared);

/// Appends the part of `array` from `axis` on that starts at the element `index`, and moves `index`
/// past it. Strings are in Base64 if `is_binary`, or if they are not UTF-8.
void append_json(std::string& text, const Array& array, int axis, int64_t& index,
                 bool is_binary = false);

/// Throws Error if `append_json` must not be given the array.
void require_json_form(const std::string& name, const Array& array);

/// An object with a key for each. Floats read back as they were. Throws Error for complex numbers.
std::string arrays_to_json(const NamedArrays& arrays);

}  // namespace kiln
