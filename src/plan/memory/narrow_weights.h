#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Stores the weights of tiled kernels in the narrowest encoding that holds every value exactly, so
/// that float16, 8-bit and 4-bit weights take no more room than they did in the model. Unless size
/// is favoured, it does so only where that is faster too.
void narrow_weights(Plan& plan, const Options& options);

}  // namespace kiln::plan
