#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Gives each buffer its offset in the arena or the weights, or its slot, and adds the steps that
/// reserve slots. Temporaries that are never needed at once share memory. A buffer that nothing
/// touches gets the place -1.
void place_buffers(Plan& plan, const Options& options);

}  // namespace kiln::plan
