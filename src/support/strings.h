#pragma once

// Arrays of strings.

#include <string>
#include <string_view>
#include <vector>

#include "kiln/array.h"

namespace kiln {

Array string_scalar(std::string_view text);
Array string_vector(const std::vector<std::string>& texts);
/// They last as long as the array.
std::vector<std::string_view> strings_of(const Array& array);

/// Throws Error if it is no code point, or is a surrogate.
std::string to_utf8(uint32_t point);
bool is_utf8(std::string_view text);
/// In double quotes, with an escape for each character that a terminal would act on or hide, and
/// for bytes that are not UTF-8. A long one is cut short.
std::string quoted(std::string_view text);

}  // namespace kiln
