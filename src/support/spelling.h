#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// Up to `count` of `known`, the most like `name` first.
std::vector<std::string> closest_names(std::string_view name, const std::vector<std::string>& known,
                                       size_t count);

/// A line to end a message with, as in "\nhint: did you mean 'x'?". Empty if none of `known` is
/// much like `name`.
std::string did_you_mean(std::string_view name, const std::vector<std::string>& known);

}  // namespace kiln
