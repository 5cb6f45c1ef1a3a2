#pragma once

#include "graph/graph.h"

namespace kiln {

/// Computes in Int64 or Float32 what a graph computes in Float64, where that gives the same
/// integers and truth values, and the same floats but for a few roundings. The rest stays as it is.
///
///     int32(float64(a) / float64(b))  =>  int32(int64(a) / int64(b))
///     float32(float64(a) * 0.1)       =>  float32(a) * 0.1
///
/// A float32 source op that its importer spells out in Float64 is always narrowed, so the graph
/// must be as it was imported.
void narrow_float64(Graph& graph);

}  // namespace kiln
