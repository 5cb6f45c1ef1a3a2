#pragma once

#include "model/loaded_model.h"
#include "tools/inspect/diagram.h"

namespace kiln {

/// The graph as kernels are made from it, with a box round each fused group. Constants are left
/// out. Throws Error if the model cannot be imported.
Diagram draw_groups(const LoadedModel& model);

}  // namespace kiln
