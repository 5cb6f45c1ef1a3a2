#include "import/tensorflow/ops/op_table.h"

#include "import/tensorflow/ops/sorted_rows.h"

namespace kiln::tf {

const OpRows& op_rows() {
  static const OpRows rows = sorted_rows<OpRow>({
#define KILN_OP_FAMILY(name) name(),
#include "import/tensorflow/ops/op_families.inc"
#undef KILN_OP_FAMILY
  });
  return rows;
}

const OpRow* find_op_row(std::string_view op) {
  return find_row(op_rows(), op);
}

}  // namespace kiln::tf
