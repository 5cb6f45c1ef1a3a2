#pragma once

#include "graph/graph.h"

namespace kiln {

/// Moves constants that scale or shift each output channel of a Float32 or Float64 Conv or MatMul,
/// as batch normalisation does, into its constant weights and a single bias.
///
///     (conv(x, w) + b) * s + t  =>  conv(x, w * s) + (b * s + t)
///
/// Leaves constants and weights that are or would become NaN or infinite, and intermediate results
/// with other readers.
bool fold_scales_into_weights(Graph& graph);

}  // namespace kiln
