#pragma once

#include <vector>

#include "import/tensorflow/flow/dataflow.h"

namespace kiln::tf {

/// Marks what a dataflow holds only for the sake of order, so that it is neither imported nor
/// required to be supported. TensorFlow waits for every read of a variable or a table, and passes a
/// function all of its arguments, whichever results are wanted.
///
/// `ignored_inputs` gives the positions, ascending, of the inputs that a node can do without. It is
/// asked once for each node, when its used outputs are settled. Whatever leads into a loop of
/// TensorFlow 1 is left as it is.
void trim(Dataflow& flow, const Effects& effects,
          FunctionRef<std::vector<int>(const FlowNode&)> ignored_inputs);

}  // namespace kiln::tf
