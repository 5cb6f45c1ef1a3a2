#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "import/tensorflow/flow/node_index.h"

namespace kiln::tf {

/// What a node does besides computing its outputs. A later one outweighs an earlier one.
enum class Effect : uint8_t {
  None,
  /// It may fail on purpose, write to a TensorArray, or do what Tensorkiln knows nothing of.
  Other,
  WritesVariable,
};

/// Tells the effects of nodes, with those of the functions that they call. For one thread.
class Effects {
 public:
  explicit Effects(const Functions& functions) : functions_(functions) {}

  Effect of(const proto::NodeDef& node) { return of(node, 0); }

  /// Whether the op is a supported one or a function.
  bool is_known(std::string_view op) const;

  /// Whether a control edge from this node, which has no effect, does nothing but give an order.
  /// Other nodes are taken to be awaited for a reason, such as a check of their operands.
  bool only_orders(const proto::NodeDef& node) const;

  /// The functions that the node calls.
  std::vector<std::string_view> callees(const proto::NodeDef& node) const;

 private:
  Effect of(const proto::NodeDef& node, int depth);
  Effect of_function(std::string_view name, int depth);

  const Functions& functions_;
  std::unordered_map<std::string_view, Effect> known_;
};

/// The nodes to wait for, so that those of `nodes` that have an effect all run. `has_run` marks
/// the ones that run anyway.
std::vector<int> loose_effects(const NodeIndex& nodes, const std::vector<bool>& has_run,
                               const std::vector<SourceTensor>& results, Effects& effects);

}  // namespace kiln::tf
