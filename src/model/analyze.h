#pragma once

#include "graph/graph.h"
#include "kiln/info.h"

namespace kiln {

TensorInfo describe_tensor(std::string name, const Type& type);

/// Describes a graph's outputs, and counts its parameters and multiply-adds.
Analysis analyze_graph(const Graph& graph);

}  // namespace kiln
