#pragma once

#include <map>
#include <optional>
#include <string>

#include "import/tensorflow/file/checkpoint.h"
#include "import/tensorflow/flow/node_index.h"
#include "import/tensorflow/flow/variable_names.h"

namespace kiln::tf {

namespace proto {
class MetaGraphDef;
}

/// Where the checkpoint holds a variable's value.
struct VariableOrigin {
  std::string key;
  /// The part of the entry, for one partition of a larger variable.
  std::optional<TensorBlock> block;
  /// Whether the restore op gives the entry the variable's shape.
  bool is_reshaped = false;
  /// For a table, whose `key` has its keys.
  std::string values_key;
};

/// By the first node that declares the variable.
using VariableOrigins = std::map<const proto::NodeDef*, VariableOrigin>;

/// Binds variables as TensorFlow's loaders do: through the object graph where there is one, and
/// otherwise by following the restore op. The names of variables are keys only in a model that has
/// neither, for which TensorFlow makes a default Saver.
VariableOrigins find_variable_origins(const proto::MetaGraphDef& meta_graph, const NodeIndex& nodes,
                                      const Functions& functions, const Checkpoint& checkpoint,
                                      VariableNames& names);

}  // namespace kiln::tf
