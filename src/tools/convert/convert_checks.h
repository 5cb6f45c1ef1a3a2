#pragma once

// Which of a graph's run-time checks a converted file makes. Each costs a few small ops there.

#include <string>
#include <vector>

#include "graph/graph.h"
#include "kiln/info.h"

namespace kiln {

/// Removes the model's own asserts from a graph as it was imported, and returns their nodes' names.
/// Also removes the checks of sizes that TFLite's kernels make anyway. Assumptions always stay.
std::vector<std::string> remove_needless_checks(Graph& graph, const ModelInfo& info);

/// Removes the checks, other than assumptions, that read float64. An importer uses that type to
/// see whether its integers will overflow, and the kernels then refuse the sizes that result.
void remove_float64_checks(Graph& graph);

/// Whether the importer may have settled a comparison by taking open extents to be at least 1.
bool relies_on_elements(const Graph& graph, const ModelInfo& info);

}  // namespace kiln
