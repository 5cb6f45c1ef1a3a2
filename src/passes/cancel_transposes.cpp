#include "passes/cancel_transposes.h"

#include <algorithm>

#include "graph/permutation.h"
#include "passes/match.h"

namespace kiln {
namespace {

using Permutation = std::vector<int>;

bool suits_any_layout(const Node& node) {
  return is_elementwise(node) || node.is<op::Pad>() || node.is<op::Slice>() ||
         node.is<op::Concat>() || node.is<op::Reduce>();
}

/// How many of the node's first operands share the layout of its result.
size_t laid_out_operand_count(const Node& node) {
  return node.is<op::Pad>() ? 1 : aligned_operand_count(node);
}

/// Connected nodes that change their layout together.
struct Group {
  /// Of the first transpose that feeds the group. The group would work on that one's input.
  Permutation permutation;
  /// How often the group reads each value from outside.
  std::unordered_map<Value, int, ValueHash> inputs;
  /// The results that are needed in their present layout.
  std::unordered_set<const Node*> outputs;
  /// How many transposes a change of layout would save.
  int gain = 0;
};

class Survey {
 public:
  explicit Survey(const Graph& graph) {
    for_each_node(graph.body, [&](const Node& node) { join_with_operands(node); });
    for_each_read(graph.body, [&](Value value, const Node* reader) { note_input(value, reader); });
    for_each_read(graph.body, [&](Value value, const Node* reader) { note_output(value, reader); });
    for (auto& [leader, group] : groups_) {
      weigh(group);
    }
  }

  /// The permutation that the node's group should get rid of, or null.
  const Permutation* permutation_for(const Node& node) {
    const Group* group = group_of(&node);
    return group != nullptr && !group->permutation.empty() && group->gain > 0 ? &group->permutation
                                                                              : nullptr;
  }

 private:
  /// The reader is null for the result of a region.
  static void for_each_read(const Region& region, FunctionRef<void(Value, const Node*)> visit) {
    for (const auto& node : region.nodes) {
      for (const Value input : node->inputs) {
        visit(input, node.get());
      }
      for (const Region& inner : node->regions) {
        for_each_read(inner, visit);
      }
    }
    for (const Value result : region.results) {
      visit(result, nullptr);
    }
  }

  const Node* leader_of(const Node* node) {
    while (leaders_[node] != node) {
      node = leaders_[node] = leaders_[leaders_[node]];
    }
    return node;
  }

  Group* group_of(const Node* node) {
    return leaders_.contains(node) ? &groups_[leader_of(node)] : nullptr;
  }

  void join_with_operands(const Node& node) {
    if (!suits_any_layout(node) || node.types[0].rank() < 2) {
      return;
    }
    leaders_[&node] = &node;
    for (const Value input : node.inputs) {
      if (leaders_.contains(input.node) && input.rank() == node.types[0].rank()) {
        leaders_[leader_of(&node)] = leader_of(input.node);
      }
    }
  }

  void note_input(Value value, const Node* reader) {
    ++uses_[value];
    Group* group = group_of(reader);
    if (group == nullptr || group == group_of(value.node)) {
      return;
    }
    ++group->inputs[value];
    const auto* transpose = value.node->as<op::Transpose>();
    if (transpose != nullptr && group->permutation.empty() &&
        value.rank() == reader->types[0].rank()) {
      group->permutation = transpose->permutation;
    }
  }

  void note_output(Value value, const Node* reader) {
    Group* group = group_of(value.node);
    if (group == nullptr || group == group_of(reader) || long_axis_count(value.shape()) <= 1) {
      return;
    }
    const auto* transpose = reader != nullptr ? reader->as<op::Transpose>() : nullptr;
    if (transpose == nullptr) {
      group->outputs.insert(value.node);
    } else if (inverse_of(transpose->permutation) == group->permutation) {
      ++group->gain;
    }
  }

  void weigh(Group& group) const {
    group.gain -= static_cast<int>(group.outputs.size());
    for (const auto& [value, count] : group.inputs) {
      if (value.constant() != nullptr || long_axis_count(value.shape()) <= 1) {
        continue;
      }
      const auto* transpose = value.node->as<op::Transpose>();
      if (transpose == nullptr || transpose->permutation != group.permutation) {
        --group.gain;
      } else if (count == uses_.at(value)) {
        ++group.gain;
      }
    }
  }

  std::unordered_map<const Node*, const Node*> leaders_;
  std::unordered_map<const Node*, Group> groups_;
  std::unordered_map<Value, int, ValueHash> uses_;
};

/// The op that does to a tensor what `op` does to its transpose by `permutation`.
Op before_transpose(Op op, const Permutation& permutation) {
  const auto reorder = [&](auto& items) {
    const auto old = items;
    for (size_t axis = 0; axis < old.size(); ++axis) {
      items[permutation[axis]] = old[axis];
    }
  };
  if (auto* pad = std::get_if<op::Pad>(&op)) {
    reorder(pad->before);
    reorder(pad->after);
  } else if (auto* slice = std::get_if<op::Slice>(&op)) {
    reorder(slice->starts);
    reorder(slice->strides);
    reorder(slice->shape);
  } else if (auto* concat = std::get_if<op::Concat>(&op)) {
    concat->axis = permutation[concat->axis];
  } else if (auto* reduce = std::get_if<op::Reduce>(&op)) {
    for (int& axis : reduce->axes) {
      axis = permutation[axis];
    }
    std::ranges::sort(reduce->axes);
  }
  return op;
}

}  // namespace

bool cancel_transposes(Graph& graph) {
  Survey survey(graph);
  return rewrite_values(graph, [&](Rewriter& rewriter, const Node& node) -> Value {
    const Permutation* permutation = survey.permutation_for(node);
    if (permutation == nullptr) {
      return {};
    }
    Values operands = node.inputs;
    for (Value& operand : std::span(operands).first(laid_out_operand_count(node))) {
      if (operand.rank() > 0) {
        operand =
            rewriter.transpose(rewriter.with_rank(stored_value(operand), node.types[0].rank()),
                               inverse_of(*permutation));
      }
    }
    Builder& b = rewriter.builder();
    return b.transpose(b.append(before_transpose(node.op, *permutation), operands)[0],
                       *permutation);
  });
}

}  // namespace kiln
