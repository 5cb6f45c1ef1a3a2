#pragma once

#include "library/compile.h"
#include "plan/plan.h"

namespace kiln {

/// The best plan if it meets the options' limits on memory, and otherwise the first of ever
/// narrower bands that does. Throws Error if none does.
plan::Plan plan_within_budget(const Graph& graph, const Target& target,
                              const LibraryOptions& options);

}  // namespace kiln
