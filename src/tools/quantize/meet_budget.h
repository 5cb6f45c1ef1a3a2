#pragma once

#include <vector>

#include "support/function_ref.h"
#include "tools/quantize/write/recipe.h"

namespace kiln::quantizer {

/// Widens what hurts most for what it costs, until `measure` gives no more than `budget`. `start`
/// is known to give more. Activations become `wide` before weights grow, since those decide the
/// file's size. Throws Error, with the budget that can be met, if even the widest recipe gives
/// more.
Recipe meet_budget(const Ingredients& ingredients, const std::vector<double>& group_errors,
                   Recipe start, Width wide, double budget,
                   FunctionRef<double(const Recipe&)> measure);

}  // namespace kiln::quantizer
