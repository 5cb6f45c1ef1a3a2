#pragma once

#include <vector>

#include "graph/graph.h"

namespace kiln::plan {

/// Nodes that become one kernel or step. Only the root's results are seen outside it.
struct Group {
  const Node* root = nullptr;
  /// The one node that is not elementwise, if there is one.
  const Node* anchor = nullptr;
  /// The elementwise nodes before a Reduce anchor, and those after any anchor, in order. Beside a
  /// Reduce or a Gather, Gathers may be among them.
  std::vector<const Node*> prologue;
  std::vector<const Node*> epilogue;
};

/// Divides the live nodes of a region into groups, in the order in which they can run. A node joins
/// its readers' group if it has no others and is not broadcast, so nothing is computed twice.
std::vector<Group> fuse(const Region& region, bool is_enabled);

/// Whether the node's kernel can apply an epilogue and write to a strided view.
bool takes_epilogue(const Node& node);

}  // namespace kiln::plan
