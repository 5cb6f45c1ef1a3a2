#pragma once

#include <optional>

#include "plan/ir/plan.h"
#include "plan/options.h"
#include "plan/tile/pack_weights.h"
#include "plan/tile/product_views.h"

namespace kiln::plan {

/// Makes a product that is viewed as matrices a Staged kernel, if the target has the instruction,
/// the options allow it, and it should take clearly less than `other_cycles`.
///
/// By default a float is split in two, x = high + low, and three products of bfloat16 stand for one
/// of floats. Its error is then about 2^-17 of the product.
bool try_staging(Kernel& kernel, Plan& plan, const Options& options, const Matrices& matrices,
                 double other_cycles, PackedWeights& packed);

}  // namespace kiln::plan
