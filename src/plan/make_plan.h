#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Plans a graph that holds no ConvTranspose. The plan does not refer to `graph`.
Plan make_plan(const Graph& graph, const Options& options);

/// Its first stage: a plan with the legalised graph and the ports, but no steps.
Plan start_plan(const Graph& graph, const Options& options);

}  // namespace kiln::plan
