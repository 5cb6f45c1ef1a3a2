#pragma once

#include <string>

#include "library/contents.h"
#include "library/header.h"

namespace kiln {

/// All that follows the header in NAME.c: the data, the kernels and the runtime.
std::string make_c_source(const Contents& contents, const std::string& prefix);

}  // namespace kiln
