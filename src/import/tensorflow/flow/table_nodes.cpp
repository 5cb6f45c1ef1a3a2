// Lookup tables. A table is a variable whose value is its layout (compose/text/tables.h). So one
// that only the checkpoint or the init op fills is a constant to the rest of the model.

#include "import/tensorflow/flow/table_nodes.h"

#include <algorithm>
#include <numeric>

#include "compose/ops/slicing.h"
#include "compose/text/strings.h"
#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/importer.h"
#include "import/tensorflow/flow/structure_table.h"
#include "support/strings.h"

namespace kiln::tf {
namespace {

Items declare_table(const Invocation& call) {
  return {call.importer.variables.declare(call.node.definition(), call.importer.callers(),
                                          VariableHandle::Kind::Resource)};
}

SourceNode declaration_of(const Invocation& call) {
  const proto::NodeDef& node = *node_of(call.variable(0));
  if (!is_table(node)) {
    fail("'{}' is no table", node.name());
  }
  return SourceNode(node);
}

bool is_mutable(const SourceNode& table) {
  return table.op().find("Mutable") != std::string::npos;
}

Table open_table(const Invocation& call, bool writes = false) {
  const SourceNode table = declaration_of(call);
  const TableType type = table_type(table);
  auto [layout, state] = call.importer.variables.use_table(call.b, call.variable(0), writes);
  if (!layout && !is_mutable(table)) {
    fail("nothing fills the table '{}' before it is read", table.name());
  }
  return {call.b, type, layout ? layout : empty_table(call.b, type), state};
}

/// The init op runs once, so it makes a new layout and leaves the table a constant.
Items store(const Invocation& call, Value keys, Value values, bool replaces) {
  const SourceNode table = declaration_of(call);
  Builder& b = call.b;
  if (!call.importer.variables.runs_once) {
    // Filling a table of the other kind again changes nothing.
    if (is_mutable(table)) {
      open_table(call, true).insert(keys, values, replaces);
    }
    return {};
  }
  if (call.importer.is_in_region()) {
    fail("the init op fills the table '{}' within a branch or a loop", table.name());
  }
  if (!replaces) {
    const Values old = open_table(call).entries();
    keys = b.concat({old[0], flatten(b, keys)}, 0);
    values = b.concat({flatten(b, old[1]), flatten(b, values)}, 0);
  }
  call.importer.variables.write(
      b, call.variable(0), lay_out_table(b, table_type(table), keys, values, !is_mutable(table)),
      false);
  return {};
}

/// A dense table exports and imports its buckets, with a mark in the empty ones.
void refuse_buckets(const Invocation& call) {
  if (declaration_of(call).op().find("Dense") != std::string::npos) {
    fail("Tensorkiln does not keep the buckets of a dense table");
  }
}

Items fill_table(const Invocation& call) {
  refuse_buckets(call);
  return store(call, call.tensor(1), call.tensor(2), true);
}

Items insert(const Invocation& call) {
  return store(call, call.tensor(1), call.tensor(2), false);
}

Items remove(const Invocation& call) {
  if (call.importer.variables.runs_once) {
    fail("Tensorkiln does not support an init op that removes keys");
  }
  open_table(call, true).remove(call.tensor(1));
  return {};
}

/// As TensorFlow reads them: without any carriage return.
std::vector<std::string> lines_of(std::string_view text, int64_t wanted, const std::string& path) {
  std::vector<std::string> lines;
  while (!text.empty() && std::ssize(lines) != wanted) {
    std::string& line = lines.emplace_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    std::erase(line, '\r');
    if (line.empty()) {
      fail("line {} of '{}' is empty", lines.size(), path);
    }
  }
  if (std::ssize(lines) < wanted) {
    fail("'{}' has {} lines, but the table expects {}", path, lines.size(), wanted);
  }
  return lines;
}

/// The lines' numbers for -1, themselves for -2, or else one of their columns.
Value column_of(const Invocation& call, const std::vector<std::string>& lines, int64_t index,
                DType dtype) {
  constexpr int64_t kLineNumber = -1;
  Builder& b = call.b;
  if (index == kLineNumber) {
    Array numbers(DType::Int64, {std::ssize(lines)});
    std::iota(numbers.values<int64_t>().begin(), numbers.values<int64_t>().end(),
              call.node.integer("offset", 0));
    return b.cast(b.constant(numbers), dtype);
  }
  const char delimiter = call.node.text("delimiter", "\t").c_str()[0];
  std::vector<std::string_view> fields(lines.begin(), lines.end());
  for (size_t i = 0; index >= 0 && i < fields.size(); ++i) {
    for (int64_t column = 0; column < index; ++column) {
      if (fields[i].find(delimiter) == std::string_view::npos) {
        fail("line {} of the table's file has no column {}: {}", i + 1, index, quoted(lines[i]));
      }
      fields[i].remove_prefix(fields[i].find(delimiter) + 1);
    }
    fields[i] = fields[i].substr(0, fields[i].find(delimiter));
  }
  const Value texts = b.constant(Array::from_strings({std::ssize(fields)}, fields));
  return dtype == DType::String ? texts : parse_numbers(b, texts, dtype);
}

Items fill_from_file(const Invocation& call) {
  const TableType type = table_type(declaration_of(call));
  const std::string path = require_text(call.b, call.tensor(1), "the name of the table's file");
  const std::vector<std::string> lines =
      lines_of(call.importer.assets().read(path), call.node.integer("vocab_size", -1), path);
  return store(call, column_of(call, lines, call.node.integer("key_index"), type.keys),
               column_of(call, lines, call.node.integer("value_index"), type.values), true);
}

Items find_in_table(const Invocation& call) {
  return {open_table(call).find(call.tensor(1), call.tensor(2))};
}

Items table_size(const Invocation& call) {
  return {open_table(call).size()};
}

Items export_table(const Invocation& call) {
  refuse_buckets(call);
  const Values entries = open_table(call).entries();
  return {entries[0], entries[1]};
}

}  // namespace

bool is_table(const proto::NodeDef& node) {
  const StructureRow* row = find_structure_row(node.op());
  return row != nullptr && row->import == declare_table;
}

bool writes_table(std::string_view op) {
  return op.starts_with("InitializeTable") || op.starts_with("LookupTableI") ||
         op.starts_with("LookupTableRemove");
}

TableType table_type(const SourceNode& table) {
  return {table.dtype("key_dtype"), table.dtype("value_dtype"),
          table.shape("value_shape").value_or(std::vector<int64_t>())};
}

StructureRows table_nodes() {
  StructureRows rows = {
      {"InitializeTable", fill_table},
      {"InitializeTableV2", fill_table},
      {"InitializeTableFromTextFile", fill_from_file},
      {"InitializeTableFromTextFileV2", fill_from_file},
      {"LookupTableExport", export_table, "keys values"},
      {"LookupTableExportV2", export_table, "keys values"},
      {"LookupTableFind", find_in_table},
      {"LookupTableFindV2", find_in_table},
      {"LookupTableImport", fill_table},
      {"LookupTableImportV2", fill_table},
      {"LookupTableInsert", insert},
      {"LookupTableInsertV2", insert},
      {"LookupTableRemoveV2", remove},
      {"LookupTableSize", table_size},
      {"LookupTableSizeV2", table_size},
  };
  for (const std::string_view op :
       {"AnonymousHashTable", "AnonymousMutableDenseHashTable", "AnonymousMutableHashTable",
        "AnonymousMutableHashTableOfTensors", "HashTable", "HashTableV2", "MutableDenseHashTableV2",
        "MutableHashTable", "MutableHashTableOfTensors", "MutableHashTableOfTensorsV2",
        "MutableHashTableV2"}) {
    rows.push_back({.op = op, .import = declare_table, .inputs_read = 0});
  }
  return rows;
}

}  // namespace kiln::tf
