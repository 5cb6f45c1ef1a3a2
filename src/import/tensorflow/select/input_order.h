#pragma once

#include <vector>

#include "import/tensorflow/flow/node_index.h"

namespace kiln::tf {

namespace proto {
class MetaGraphDef;
class SignatureDef;
}  // namespace proto

/// The graph's inputs in the order in which the model's author passed them, less those whose place
/// the file does not record. `signature` is null if none is selected.
///
/// - A TensorFlow 2 signature is a wrapper that sorts its arguments by name. It calls the author's
///   function, whose parameters are the record. Tensors that share a dict have no place.
/// - A TensorFlow 1 signature is a map, which records nothing. Its placeholders may stand in any
///   order, since callers reach them by key.
/// - Without a signature, the placeholders are all the interface that there is, and TensorFlow
///   writes them as they were made. That is no record in the graph of a function that has been
///   frozen, which makes them anew in any order, or that wraps another function and reorders them.
std::vector<SourceTensor> recorded_input_order(const proto::MetaGraphDef& meta_graph,
                                               const NodeIndex& nodes, const Functions& functions,
                                               const proto::SignatureDef* signature);

}  // namespace kiln::tf
