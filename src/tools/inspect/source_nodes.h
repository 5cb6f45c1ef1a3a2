#pragma once

#include <vector>

#include "import/common/trace.h"
#include "model/loaded_model.h"

namespace kiln {

/// The nodes of the main cut, with as many types as can be inferred. It never fails on a model.
std::vector<TracedNode> trace_nodes(const LoadedModel& model);

/// The function or subgraph that a scope ends in.
std::string function_of(const std::string& scope);

}  // namespace kiln
