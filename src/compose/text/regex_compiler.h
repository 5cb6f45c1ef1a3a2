#pragma once

#include <string>

#include "kiln/array.h"

namespace kiln {

/// The program of runtime/text/regex_program.h for a pattern that RE2 accepts. With `is_whole`, a
/// match must end where the text does.
Array compile_regex(const std::string& pattern, bool is_whole);

}  // namespace kiln
