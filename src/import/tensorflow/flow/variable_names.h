#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "import/tensorflow/flow/node_index.h"

namespace kiln::tf {

/// The nodes whose calls lead into a function, outermost first.
using Callers = std::vector<const proto::NodeDef*>;

/// Tells which nodes declare one variable: those of one kind, container and shared name, in the
/// graph or in a function. For one thread.
class VariableNames {
 public:
  /// For a model without variables.
  VariableNames() = default;
  /// TensorFlow 2's loader gives a handle that has no shared name a variable of its own, where a
  /// session takes the empty name for a name.
  VariableNames(const NodeIndex& graph, bool is_from_tensorflow_2);

  /// The node that stands for all those that declare the same variable as `node`. An anonymous
  /// variable is another one for each call of its function.
  const proto::NodeDef& first_declaration(const proto::NodeDef& node, const Callers& callers = {});

  /// The name of the state for a first declaration. All signatures give a variable the same one.
  const std::string& name_of(const proto::NodeDef& first) const { return names_.at(&first); }

 private:
  /// Whether it is a resource, its container and its shared name.
  using Key = std::tuple<bool, std::string, std::string>;

  const proto::NodeDef& declare(const proto::NodeDef& node, bool is_in_graph);

  bool is_from_tensorflow_2_ = false;
  std::map<Key, const proto::NodeDef*> firsts_;
  std::map<const proto::NodeDef*, std::string> names_;
  std::set<std::string> taken_;
  /// A copy of an anonymous variable's node for each call.
  std::map<std::pair<const proto::NodeDef*, Callers>, std::shared_ptr<const proto::NodeDef>>
      copies_;
};

/// Whether the node declares a variable.
bool is_variable(const proto::NodeDef& node);

}  // namespace kiln::tf
