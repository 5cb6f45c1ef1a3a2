#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Turns the plan's graph into steps, and gives every value and port a view. Kernels keep the
/// shapes of their nodes, and have no tiling yet. A constant operand is in a Weights buffer.
void schedule(Plan& plan, const Options& options);

}  // namespace kiln::plan
