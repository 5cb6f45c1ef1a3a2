#pragma once

// Regular expressions in RE2's syntax. Each throws Error for a pattern that RE2 refuses.

#include <string>

#include "graph/builder.h"

namespace kiln {

/// Whether all of each string matches.
Value regex_match(Builder& b, Value x, const std::string& pattern);

/// Replaces every match, or only the first. In `rewrite`, \0 to \9 stand for groups.
Value regex_replace(Builder& b, Value x, const std::string& pattern, const std::string& rewrite,
                    bool is_global = true);

}  // namespace kiln
