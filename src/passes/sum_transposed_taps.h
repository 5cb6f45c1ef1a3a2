#pragma once

#include "graph/graph.h"

namespace kiln {

/// Spells out a ConvTranspose whose constant filter holds NaN or infinity. As a convolution it
/// would multiply those by padding that the model does not have.
///
///     conv_transpose(x, w)  =>  sum over the taps t of shift(spread(x * w[t]), t)
bool sum_transposed_taps(Graph& graph);

}  // namespace kiln
