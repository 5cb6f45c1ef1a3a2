#pragma once

#include "plan/ir/plan.h"
#include "plan/tile/pack_weights.h"

namespace kiln::plan {

/// Where the rows of a table are the columns of a product's weights, as with a language model's
/// tied embedding, has its Gathers read them from the packed panels. The table then takes no room.
///
/// Such a kernel's first input is all the panels as one vector, and its tiling gives their width.
void share_tables(Plan& plan, const PackedWeights& packed);

}  // namespace kiln::plan
