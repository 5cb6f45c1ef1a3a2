#pragma once

#include "compose/text/tables.h"
#include "import/tensorflow/file/source_node.h"

namespace kiln::tf {

/// Whether the node declares a lookup table.
bool is_table(const proto::NodeDef& node);

/// Whether the op fills or changes one.
bool writes_table(std::string_view op);

TableType table_type(const SourceNode& table);

}  // namespace kiln::tf
