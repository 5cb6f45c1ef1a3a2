#pragma once

#include <optional>

#include "plan/ir/plan.h"
#include "plan/options.h"
#include "plan/tile/product_views.h"

namespace kiln::plan {

// A pruned model has blocks of zero weights. Where all of a panel's weights for one step are zero,
// the step is left out, and a table says where the other steps read their rows. For each panel it
// has:
//
//     the bytes before its weights, the steps that it keeps,
//     and then for each kept step and each other one, the bytes from the start of a row

/// The share of its steps that a product keeps with panels of each number of vectors, from 1 on.
/// Empty if it cannot skip any.
std::vector<double> find_kept_shares(const Kernel& kernel, const Plan& plan,
                                     const Matrices& matrices);

/// Takes a tiled product and its packed weights, and gives it the kept ones and the table.
void skip_zeros(Kernel& kernel, Plan& plan, const Array& packed);

}  // namespace kiln::plan
