#pragma once

#include "emit/tflite/writer.h"
#include "graph/graph.h"

namespace kiln::emit_tflite {

/// Writes the graph's nodes into the current subgraph, and returns its outputs. With
/// `needs_elements`, a run fails where an open extent of an input is zero.
Tensors translate(Writer& writer, const Graph& graph, const Tensors& inputs, bool needs_elements);

}  // namespace kiln::emit_tflite
