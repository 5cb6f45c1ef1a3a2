#pragma once

#include <string>

#include "emit/tflite/writer.h"
#include "graph/graph.h"

namespace kiln::emit_tflite {

/// Writes the graph's nodes into the current subgraph, and returns its outputs. Each state is the
/// variable of its name.
Tensors translate(Writer& writer, const Graph& graph, const Tensors& inputs);

/// Sets a variable to a held tensor.
void assign_variable(const std::string& name, const Tensor& value);

}  // namespace kiln::emit_tflite
