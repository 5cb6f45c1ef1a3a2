#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// One label for each line of UTF-8 text, without the spaces round it. Lines may end as on any
/// system, and blank ones at the end do not count.
std::vector<std::string> split_labels(std::string_view text);

}  // namespace kiln
