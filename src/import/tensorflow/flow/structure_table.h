#pragma once

// The ops that work on more than plain tensors: on functions, lists, tables or variables. A family
// is one file, `NAME_nodes.cpp`.

#include <cstdint>
#include <string_view>
#include <vector>

#include "compose/flow/item.h"
#include "import/tensorflow/file/source_node.h"
#include "import/tensorflow/flow/dataflow.h"

namespace kiln::tf {

class Importer;

/// A node that is being imported.
struct Invocation {
  Importer& importer;
  Builder& b;
  const FlowNode& flow;
  /// For the attributes: it has no inputs.
  SourceNode node;
  Items inputs;
  /// That which has the node. Null for a list op outside any graph.
  const Dataflow* dataflow = nullptr;

  /// Each throws Error if there is no such input, or if it is of another kind.
  const Item& item(size_t index) const;
  /// The input, or the value of the variable that it is a reference to.
  Item dereferenced(size_t index) const;
  Value tensor(size_t index) const;
  const TensorList& list(size_t index) const;
  VariableHandle variable(size_t index) const;
};

struct StructureRow {
  static constexpr size_t kAllInputs = SIZE_MAX;

  std::string_view op;
  Items (*import)(const Invocation&);
  /// As in OpRow. May be empty for one output.
  std::string_view outputs;
  /// The nodes that feed the other inputs are not needed.
  size_t inputs_read = kAllInputs;
};

using StructureRows = std::vector<StructureRow>;

StructureRows basic_nodes();
StructureRows function_nodes();
StructureRows list_nodes();
StructureRows table_nodes();
StructureRows tensor_nodes();
StructureRows variable_nodes();
StructureRows xla_nodes();

/// The rows of all families, sorted by op.
const StructureRows& structure_rows();

/// Null if no family has the op.
const StructureRow* find_structure_row(std::string_view op);

}  // namespace kiln::tf
