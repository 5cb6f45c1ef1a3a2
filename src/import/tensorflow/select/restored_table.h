#pragma once

#include "import/tensorflow/flow/node_index.h"
#include "kiln/array.h"

namespace kiln::tf {

/// The layout of a table from the two tensors that a checkpoint has for it.
Array restore_table(const NodeIndex& nodes, const proto::NodeDef& table, const Array& keys,
                    const Array& values);

}  // namespace kiln::tf
