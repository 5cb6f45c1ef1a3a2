#pragma once

#include <unordered_set>

#include "graph/graph.h"

namespace kiln::plan {

/// The nodes whose results must keep all of float32's precision, because a later op magnifies the
/// error of a sum that is small beside its terms, or counts on whole numbers being exact.
///
/// Those ops are logarithms, as after a bank of filters, powers below one, and roundings. An
/// exponential on the way ends the need, as in log(softmax(x)).
std::unordered_set<const Node*> find_delicate_values(const Graph& graph);

}  // namespace kiln::plan
