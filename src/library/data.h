#pragma once

#include <string>
#include <vector>

#include "library/contents.h"
#include "library/ports.h"
#include "support/system/rope.h"

namespace kiln {

/// Where the weights start in a library's read-only data, after the description.
constexpr int64_t kWeightsStart = 256;

/// The library's read-only data: the `kiln_description`, the weights, and what the description
/// refers to. Throws Error if a port's rank is beyond the C interface.
Rope make_data(const Contents& contents, bool is_for_c = false);

std::vector<Variable> list_variables(const Contents& contents);

}  // namespace kiln
