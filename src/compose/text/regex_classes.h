#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kiln {

/// The words of the kiln_class for a valid pattern that matches one character, such as
/// "(?i:[^a-f])" or "\p{Greek}". RE2 is tried on every character, so its syntax and tables are not
/// repeated here.
std::vector<int32_t> find_class(const std::string& pattern);

/// The same for one character.
std::vector<int32_t> class_of(int32_t point);

}  // namespace kiln
