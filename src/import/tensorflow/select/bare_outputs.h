#pragma once

#include <vector>

#include "import/tensorflow/flow/node_index.h"

namespace kiln::tf {

/// Guesses the outputs of a graph that has no signature: the tensors that nothing reads, other than
/// the leftovers of saving, training, summaries and control flow. They are in the file's order.
std::vector<SourceTensor> infer_outputs(const NodeIndex& nodes);

}  // namespace kiln::tf
