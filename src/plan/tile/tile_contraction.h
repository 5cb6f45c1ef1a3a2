#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"
#include "plan/tile/pack_weights.h"

namespace kiln::plan {

/// Chooses the algorithm for the Conv or MatMul of `kernel`, tiles it, and packs constant weights.
void tile_contraction(Kernel& kernel, Plan& plan, const Options& options, PackedWeights& packed);

}  // namespace kiln::plan
