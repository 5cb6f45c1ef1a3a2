#pragma once

#include <string>
#include <vector>

#include "kiln/model.h"

namespace kiln {

/// A node of the model's file.
struct NodeInfo {
  std::string name;
  std::string op;
  /// The function or subgraph that it is in, or empty for the main graph.
  std::string function;
  /// With their inferred types. These are missing where the node could not be imported, and for
  /// what is no tensor of numbers, such as a list.
  std::vector<TensorInfo> outputs;
};

// These work on a model that cannot be compiled, too.

/// The inputs of the signature that have a default value, and that the options do not feed or bind.
/// A run may give them, and a compiled library takes them.
std::vector<std::string> optional_inputs(const Model& model);

/// The inputs, under the op "input", and then the nodes that the outputs need, in running order.
/// A function's nodes are listed for each call.
std::vector<NodeInfo> list_nodes(const Model& model);

/// Draws the optimised graph as SVG, with a box round the ops of each fused kernel. For a model
/// that cannot be compiled, it draws the file's nodes and marks the unsupported ones.
///
/// Returns the path that it wrote. If Graphviz's `dot` is not installed, that is a file for `dot`,
/// whose name is `path` with .dot in place of .svg.
std::string draw(const Model& model, const std::string& path);

}  // namespace kiln
