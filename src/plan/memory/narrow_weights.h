#pragma once

#include "plan/ir/plan.h"

namespace kiln::plan {

/// Stores the weights of tiled kernels in the narrowest encoding that holds every value exactly, so
/// that float16, 8-bit and 4-bit weights take no more room than they did in the model.
void narrow_weights(Plan& plan);

}  // namespace kiln::plan
