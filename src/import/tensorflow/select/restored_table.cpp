#include "import/tensorflow/select/restored_table.h"

#include "compose/ops/slicing.h"
#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/table_nodes.h"
#include "reference/fold.h"

namespace kiln::tf {

Array restore_table(const NodeIndex& nodes, const proto::NodeDef& table, const Array& keys,
                    const Array& values) {
  Graph graph;
  Builder b(graph, reference::fold_without_budget);
  Value used_keys = flatten(b, b.constant(keys));
  Value used_values = b.constant(values);
  // A dense table saves all its buckets. Its inputs are the keys that mark those not in use.
  const std::optional<int> node = nodes.find_node(table.name());
  for (int input = 0; table.op().find("Dense") != std::string::npos && input < 2; ++input) {
    const auto source = node ? nodes.origin_of_input(*node, input) : std::nullopt;
    const Array mark = source ? to_array(constant_tensor(nodes[source->node]), nullptr) : Array();
    if (mark.rank() > 0) {
      fail("Tensorkiln supports the dense table '{}' only with keys that are scalars",
           table.name());
    }
    const Value used = b.non_zero(b.not_equal(used_keys, b.constant(mark)));
    used_keys = b.gather(used_keys, used);
    used_values = b.gather(used_values, used);
  }
  return b.require_constant(
      lay_out_table(b, table_type(SourceNode(table)), used_keys, used_values, false),
      "the table in the checkpoint");
}

}  // namespace kiln::tf
