#pragma once

#include <memory_resource>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "graph/builder.h"
#include "reference/fold.h"

namespace kiln {

/// What a rule may ask and do while a graph is being rewritten.
class Rewriter {
 public:
  /// Gives what replaces a node's results, or nothing to keep the node. Its operands have been
  /// rewritten already. What a rule builds before it declines is thrown away.
  using Rule = FunctionRef<std::optional<Values>(Rewriter&, const Node&)>;

  /// Offers every node without regions to `rule` once, in order, and then removes dead code.
  /// Returns whether anything was replaced.
  ///
  /// A replacement needs the right elements in the right order. Its shape and its quantisation are
  /// then made those of the value that it replaces.
  static bool apply(Graph& graph, Rule rule, Folder folder = reference::fold);

  /// Builds just before the current node, and under its name.
  Builder& builder() const { return *builder_; }

  /// How many operands and region results read the value.
  int use_count(Value value) const;
  /// Whether the current node may read a value that came before it.
  bool is_visible(Value value) const;

  // These add no run-time checks, and merge with an op of their own kind that made `x`.
  Value reshape(Value x, Shape shape) const;
  Value transpose(Value x, std::vector<int> permutation) const;
  /// Adds leading axes of extent 1.
  Value with_rank(Value x, int rank) const;

 private:
  Rewriter(Graph& graph, Rule rule, Folder folder) : graph_(graph), rule_(rule), folder_(folder) {}

  void count_uses(const Region& region);
  void rewrite(Region& region);
  /// Whether the rule replaced the node.
  bool offer(const Node& node, Region& region);
  void redirect(Values& values) const;
  void release_operands(const Node& node);

  Graph& graph_;
  Rule rule_;
  Folder folder_;
  Builder* builder_ = nullptr;
  /// Keeps the tables' entries in the order of the nodes, so that a large graph stays quick to
  /// walk.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<Value, int, ValueHash> uses_{&memory_};
  std::unordered_map<Value, Value, ValueHash> replacements_;
  std::pmr::unordered_set<const Node*> visible_{&memory_};
  /// Replaced nodes live to the end, so that their addresses stay unique as keys.
  std::vector<std::unique_ptr<Node>> replaced_;
};

/// Rewriter::apply for a rule that replaces only nodes of one result, and declines with no value.
bool rewrite_values(Graph& graph, FunctionRef<Value(Rewriter&, const Node&)> rule,
                    Folder folder = reference::fold);

}  // namespace kiln
