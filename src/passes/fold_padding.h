#pragma once

#include "graph/graph.h"

namespace kiln {

/// Moves a zero Pad of the spatial axes into the window that reads it.
///
///     conv(pad(x, p), padding = q)                 =>  conv(x, padding = p + q)
///     max_pool(pad(max(x, 0), p), padding = q)     =>  max_pool(max(x, 0), padding = p + q)
///
/// For a quantised convolution, zero is the zero point. A float convolution leaves a Pad that has
/// other readers, since it would need a padded copy of its own.
bool fold_padding(Graph& graph);

}  // namespace kiln
