#pragma once

// Ops outside any TensorFlow graph, as TFLite's Flex ops hold them.

#include <string_view>

#include "compose/flow/item.h"

namespace kiln::tf {

bool is_tensor_op(std::string_view op);
/// Imports one serialised NodeDef of such an op, which is on plain tensors.
Values import_node(Builder& b, std::string_view node_def, Values inputs);

bool is_list_op(std::string_view op);

/// Imports one serialised NodeDef of such an op.
Items import_list_node(Builder& b, std::string_view node_def, Items inputs);

}  // namespace kiln::tf
