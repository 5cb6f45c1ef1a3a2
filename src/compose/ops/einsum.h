#pragma once

#include <string_view>

#include "graph/builder.h"

namespace kiln {

/// Evaluates an equation such as "...ij,jk->...ik" over one or two operands, with transposes,
/// reshapes, sums and at most one MatMul.
Value einsum(Builder& b, std::string_view equation, const Values& operands);

}  // namespace kiln
