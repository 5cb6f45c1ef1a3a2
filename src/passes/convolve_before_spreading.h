#pragma once

#include "graph/graph.h"

namespace kiln {

/// Convolves a pixel that is spread over a whole image only once, as after pyramid pooling.
///
///     conv1x1(concat(spread(p), x), w)  =>  conv1x1(x, w[of x]) + conv1x1(p, w[of p])
///
/// A Broadcast or a Resize spreads it. Quantised convolutions are left alone.
bool convolve_before_spreading(Graph& graph);

}  // namespace kiln
