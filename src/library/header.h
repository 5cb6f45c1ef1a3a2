#pragma once

#include <string>
#include <vector>

#include "library/contents.h"

namespace kiln {

/// The runtime's functions that a library exports, each as PREFIX_NAME for kiln_NAME. They are
/// those of its header, and `describe` for this project's own loader.
std::vector<std::string> exported_names(const Contents& contents);

struct ArenaNeeds {
  int64_t bytes = 0;
  int64_t alignment = 0;
};

/// The C99 header of a library.
std::string make_header(const Contents& contents, const std::string& prefix,
                        const ArenaNeeds& arena);

/// The prefix of the header's macros, from that of its functions.
std::string capitals(std::string_view text);

}  // namespace kiln
