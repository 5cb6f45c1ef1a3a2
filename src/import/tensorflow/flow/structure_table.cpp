#include "import/tensorflow/flow/structure_table.h"

#include "import/tensorflow/flow/importer.h"
#include "import/tensorflow/ops/sorted_rows.h"

namespace kiln::tf {
namespace {

std::string input_name(size_t index) {
  return fmt::format("input {}", index);
}

}  // namespace

const Item& Invocation::item(size_t index) const {
  if (index >= inputs.size()) {
    fail("too few inputs: it has {}", inputs.size());
  }
  return inputs[index];
}

Item Invocation::dereferenced(size_t index) const {
  return importer.dereference(item(index));
}

Value Invocation::tensor(size_t index) const {
  return to_tensor(dereferenced(index), input_name(index));
}

const TensorList& Invocation::list(size_t index) const {
  return to_list(item(index), input_name(index));
}

VariableHandle Invocation::variable(size_t index) const {
  return to_variable(item(index), input_name(index));
}

const StructureRows& structure_rows() {
  static const StructureRows rows =
      sorted_rows<StructureRow>({basic_nodes(), function_nodes(), list_nodes(), table_nodes(),
                                 tensor_nodes(), variable_nodes(), xla_nodes()});
  return rows;
}

const StructureRow* find_structure_row(std::string_view op) {
  return find_row(structure_rows(), op);
}

}  // namespace kiln::tf
