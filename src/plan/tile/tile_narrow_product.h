#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Chooses the instruction, the register tile and the block of a Narrow kernel.
void tile_narrow_product(Kernel& kernel, const Options& options);

}  // namespace kiln::plan
