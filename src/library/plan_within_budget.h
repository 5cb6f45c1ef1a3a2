#pragma once

#include "library/compile.h"
#include "plan/make_plan.h"

namespace kiln {

/// The best plan if it meets the options' limit on the arena, and otherwise one that gives up as
/// little speed as it can to meet it. Throws Error if none does.
plan::Plan plan_within_budget(const Graph& graph, const Target& target,
                              const LibraryOptions& options, plan::WeightLayouts* layouts);

}  // namespace kiln
