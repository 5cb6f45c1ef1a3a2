#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace kiln {

struct TracedTensor {
  std::string name;
  /// Nothing for what is no tensor of numbers, or could not be imported.
  std::optional<Type> type;
  /// The node of the graph's body that computes it, and which of its results it is. The position is
  /// -1 for an input, and for a value within a branch or a loop.
  int position = -1;
  int result = 0;
};

struct TracedNode {
  /// The calls that lead to it; see Trace::inner_scope. Names are unique only within a scope.
  std::string scope;
  std::string name;
  std::string op;
  /// The names of tensors.
  std::vector<std::string> inputs;
  std::vector<TracedTensor> outputs;
};

/// What became of each node of a model's file, in the order of importing.
class Trace {
 public:
  /// With `keeps_going`, an importer passes over whatever it cannot import, so that the trace
  /// covers the whole model. The graph is then of no use.
  explicit Trace(bool keeps_going) : keeps_going_(keeps_going) {}

  bool keeps_going() const { return keeps_going_; }
  const std::vector<TracedNode>& nodes() const { return nodes_; }

  /// The scope of `function` when the node `caller` of the scope `outer` calls it. The
  /// function's name is its last line.
  static std::string inner_scope(std::string_view outer, std::string_view caller,
                                 std::string_view function);

  /// Forgets any earlier attempt. The graph must last for as long as nodes are added.
  void start(const Graph& graph);

  /// Describes a value, which may be none.
  TracedTensor tensor(std::string name, Value value);

  /// Replaces the node of the same `number` in its scope, since the body of a loop may be imported
  /// several times.
  void add(int number, TracedNode node);

 private:
  bool keeps_going_;
  const Graph* graph_ = nullptr;
  std::unordered_map<const Node*, int> positions_;
  std::map<std::pair<std::string, int>, size_t> places_;
  std::vector<TracedNode> nodes_;
};

/// Whether there is a trace, and it wants importing to go on after a failure.
inline bool keeps_going(const Trace* trace) {
  return trace != nullptr && trace->keeps_going();
}

}  // namespace kiln
