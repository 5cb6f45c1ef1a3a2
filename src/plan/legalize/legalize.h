#pragma once

#include "plan/options.h"

namespace kiln::plan {

/// Copies a graph into the narrower form that the kernels implement:
///
/// - No type is quantised, and only elementwise ops and movement see 16-bit floats.
/// - Conv and Pool have no padding: a Pad comes first, and will become its producer's halo.
/// - Unless size is favoured, a recurrent cell's input product comes before its loop.
/// - A depthwise Conv has one output for each channel.
/// - Mean is a Sum and a division. A mirrored Pad is slices. TopK and FirstEqual take Int64 keys,
///   and only TopK's indices are used.
/// - Conv, MatMul and Pool convert their operands to the type of their result as they load them,
///   so the copy does not obey the graph's type rules for these three.
Graph legalize(const Graph& graph, const Options& options);

/// Whether a Conv gives each input channel one output of its own.
bool is_depthwise(const Node& node);

}  // namespace kiln::plan
