#pragma once

#include "graph/graph.h"

namespace kiln {

/// Replaces every ConvTranspose by convolutions of stride 1 that compute the outputs between two
/// input pixels as extra channels, so that no zeros are put between the inputs.
///
///     conv_transpose(x, w, stride = s)  =>  slice(depth_to_space(conv(x, w'), s))
///
/// Where those outputs differ in how many taps reach them, floats take a convolution for each kind.
/// Filling the filter up with zeros, as integers do, would spread NaN and infinity too far.
bool lower_conv_transpose(Graph& graph);

}  // namespace kiln
