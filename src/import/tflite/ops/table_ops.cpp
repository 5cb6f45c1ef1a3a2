// Hash tables. TFLite fills each once, so a table is a constant, and its handle is its number.

#include "compose/text/tables.h"
#include "import/tflite/flow/importer.h"
#include "import/tflite/ops/op_table.h"
#include "reference/fold.h"

namespace kiln::tflite {
namespace {

Value import_hashtable(Builder& b, const SourceOp& source) {
  source.importer().initialize_as_signatures_do();
  return b.integer(DType::Int32, source.options().table);
}

int64_t number_of(Builder& b, const SourceOp& source) {
  return b.require_integer(source.input(0), "the table's handle");
}

/// A key that comes again keeps its first value.
Values import_hashtable_import(Builder& b, const SourceOp& source) {
  Graph graph;
  Builder folding(graph, reference::fold_without_budget);
  const auto reversed = [&](int input) {
    const Array array = b.require_constant(source.input(input), "the entries of a table");
    return folding.reverse(folding.constant(array.reshaped({array.size()})), {0});
  };
  const TableType type{source.input(1).dtype(), source.input(2).dtype()};
  const Value layout = lay_out_table(folding, type, reversed(1), reversed(2), false);
  source.importer().variables().tables.try_emplace(number_of(b, source), type,
                                                   folding.require_constant(layout, "the table"));
  return {};
}

Table open_table(Builder& b, const SourceOp& source) {
  const auto& tables = source.importer().variables().tables;
  const auto found = tables.find(number_of(b, source));
  if (found == tables.end()) {
    fail("nothing fills the table before it is read");
  }
  return {b, found->second.first, b.constant(found->second.second)};
}

Value import_hashtable_find(Builder& b, const SourceOp& source) {
  return open_table(b, source).find(source.input(1), source.input(2));
}

Value import_hashtable_size(Builder& b, const SourceOp& source) {
  return b.reshape(open_table(b, source).size(), {1});
}

}  // namespace

OpRows table_ops() {
  return {
      {"HASHTABLE", import_hashtable},
      {"HASHTABLE_FIND", import_hashtable_find},
      {"HASHTABLE_IMPORT", import_hashtable_import},
      {"HASHTABLE_SIZE", import_hashtable_size},
  };
}

}  // namespace kiln::tflite
