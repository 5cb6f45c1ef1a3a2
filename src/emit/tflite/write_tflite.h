#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "emit/tflite/file/file.h"
#include "graph/graph.h"

namespace kiln {

/// Where a signature lies in the TFLite file that it was imported from.
struct TfliteOrigin {
  /// -1 for a model of another format.
  int subgraph = -1;
  /// For each input and output of the graph, its position among the subgraph's, or -1.
  std::vector<int> inputs;
  std::vector<int> outputs;
  /// Those of the subgraph's tensors at these positions, by which programs may find them.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
};

struct TfliteSignature {
  std::string key;
  /// It must hold no ConvTranspose. Where one of its asserts does not hold, a run fails.
  Graph graph;
  /// Whether a run must also fail where an open extent of an input is zero.
  bool needs_elements = false;
  TfliteOrigin origin;
};

struct TfliteContents {
  std::vector<TfliteSignature> signatures;
  /// Signatures that compute the same share a subgraph. Without this, only the first keeps its key.
  bool keeps_every_key = false;
  /// The verified TFLite file that they come from, if any. Its metadata and packed files are kept,
  /// and so is the order of its subgraphs' inputs and outputs.
  std::string_view original;
  /// Whether the file's values will be quantised. It then has no ops that only carry NaN through,
  /// and shows the ranges that training has fixed.
  bool is_for_integers = false;
};

/// A float file of builtin ops. Throws Error, naming the source node, for what TFLite cannot
/// express.
emit_tflite::File make_tflite_file(const TfliteContents& contents);

/// Its bytes, with the packed files of the `original` of its contents.
std::string write_tflite(const emit_tflite::File& file, std::string_view original);

}  // namespace kiln
