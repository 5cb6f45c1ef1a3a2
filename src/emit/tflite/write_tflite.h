#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace kiln {

/// A graph, and the key by which a TFLite interpreter finds it.
struct TfliteSignature {
  std::string key;
  Graph graph;
};

/// The bytes of a TFLite file of builtin ops that computes the graphs, which must hold no
/// ConvTranspose. Asserts are left out, since TFLite has no op for them. The states of a graph have
/// distinct names, and those of the same name in several graphs are one variable.
///
/// Throws Error, naming the source node, for what TFLite cannot express.
std::string write_tflite(const std::vector<TfliteSignature>& signatures);

}  // namespace kiln
