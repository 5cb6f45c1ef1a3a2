#include "import/tensorflow/flow/dataflow.h"

#include <algorithm>
#include <map>
#include <set>

#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/structure_table.h"
#include "import/tensorflow/flow/variable_names.h"

namespace kiln::tf {
namespace {

class Pruner {
 public:
  Pruner(const NodeIndex& index, Effects& effects, std::span<const SourceTensor> arguments)
      : index_(index), effects_(effects), flow_nodes_(index.size(), -1) {
    for (const SourceTensor& tensor : arguments) {
      arguments_.emplace(tensor, flow_.argument_count++);
      FlowNode& argument = flow_.nodes.emplace_back();
      if (tensor.node != SourceTensor::kArgument) {
        argument.name = index[tensor.node].name();
      }
    }
  }

  Dataflow run(std::span<const SourceTensor> results, std::span<const int> effects) && {
    for (const SourceTensor& tensor : results) {
      const Edge edge = use(tensor);
      flow_.results.push_back(static_cast<int>(flow_.nodes.size()));
      flow_.nodes.push_back({.name = flow_.nodes[edge.node].name, .inputs = {edge}});
    }
    for (const int node : effects) {
      flow_.effects.push_back(await(node));
    }
    // Connecting a node appends the nodes that it reads.
    for (size_t node = 0; node < flow_.nodes.size(); ++node) {
      if (flow_.nodes[node].definition != nullptr) {
        connect(node);
      }
    }
    for (FlowNode& node : flow_.nodes) {
      std::vector<int>& used = node.used_outputs;
      std::ranges::sort(used);
      used.erase(std::unique(used.begin(), used.end()), used.end());
      node.runs_loose_effects = node.effect != Effect::None && !is_inlined(node);
    }
    return std::move(flow_);
  }

 private:
  /// Whether TensorFlow copies the node's functions into their caller and prunes them there. A
  /// function that it runs as one runs all its stateful nodes.
  bool is_inlined(const FlowNode& node) const {
    if (node.op == "StatefulPartitionedCall") {
      return index_.is_function() || !node.is_awaited;
    }
    return node.op == "PartitionedCall" ||
           SourceNode(*node.definition).flag("_lower_using_switch_merge", false);
  }

  int reach(int source_node) {
    if (flow_nodes_[source_node] < 0) {
      const proto::NodeDef& definition = index_[source_node];
      flow_nodes_[source_node] = static_cast<int>(flow_.nodes.size());
      flow_.nodes.push_back({&definition, definition.name(), definition.op()});
      flow_.nodes.back().effect = effects_.of(definition);
    }
    return flow_nodes_[source_node];
  }

  Edge use(SourceTensor tensor) {
    const auto argument = arguments_.find(tensor);
    const Edge edge = argument != arguments_.end() ? Edge{argument->second, 0}
                                                   : Edge{reach(tensor.node), tensor.index};
    flow_.nodes[edge.node].used_outputs.push_back(edge.index);
    return edge;
  }

  int await(int source_node) {
    const int node = reach(source_node);
    flow_.nodes[node].is_awaited = true;
    return node;
  }

  bool follows_write(int source_node) {
    if (source_node == SourceTensor::kArgument) {
      return false;
    }
    if (follows_write_.empty()) {
      std::vector<int> writes;
      for (int node = 0; node < index_.size(); ++node) {
        if (effects_.of(index_[node]) == Effect::WritesVariable) {
          writes.push_back(node);
        }
      }
      follows_write_ = reachable(index_.readers(), std::move(writes));
    }
    return follows_write_[source_node];
  }

  /// What is printed is not computed, but the writes behind it still happen. So this waits for the
  /// last nodes after a write that can be imported, which the formatting of text cannot.
  void await_writes_behind(std::string_view input, std::vector<int>& controls) {
    std::set<int> seen;
    std::vector<std::string_view> pending{input};
    while (!pending.empty()) {
      const std::string_view name = pending.back();
      pending.pop_back();
      const auto tensor = index_.find_tensor(name.substr(name.starts_with('^') ? 1 : 0));
      if (!tensor || arguments_.contains(*tensor) || !follows_write(tensor->node) ||
          !seen.insert(tensor->node).second) {
        continue;
      }
      const proto::NodeDef& source = index_[tensor->node];
      if (effects_.is_known(source.op()) || effects_.of(source) == Effect::WritesVariable) {
        controls.push_back(await(tensor->node));
      } else {
        pending.insert(pending.end(), source.input().begin(), source.input().end());
      }
    }
  }

  void connect(size_t node) {
    const proto::NodeDef& definition = *flow_.nodes[node].definition;
    const StructureRow* row = find_structure_row(definition.op());
    const size_t inputs_read = row != nullptr ? row->inputs_read : StructureRow::kAllInputs;
    std::vector<Edge> inputs;
    std::vector<int> controls;
    for (const std::string_view name : definition.input()) {
      const bool is_control = name.starts_with('^');
      if (!is_control && inputs.size() == inputs_read) {
        await_writes_behind(name, controls);
        continue;
      }
      const std::optional<SourceTensor> tensor =
          index_.find_tensor(name.substr(is_control ? 1 : 0));
      if (!tensor) {
        fail("node '{}' reads '{}', which the model does not have; is the file truncated?",
             definition.name(), name);
      }
      if (!is_control) {
        inputs.push_back(use(*tensor));
        if (tensor->node != SourceTensor::kArgument && is_variable(index_[tensor->node]) &&
            !arguments_.contains(*tensor) && !effects_.is_known(definition.op())) {
          flow_.nodes[node].effect = Effect::WritesVariable;  // For all that is known of it.
        }
      } else if (!arguments_.contains(*tensor) || follows_write(tensor->node)) {
        // Feeding a node's output does not stop it from running for those that wait for it.
        controls.push_back(await(tensor->node));
      }
    }
    flow_.nodes[node].inputs = std::move(inputs);
    flow_.nodes[node].controls = std::move(controls);
  }

  const NodeIndex& index_;
  Effects& effects_;
  std::map<SourceTensor, int> arguments_;
  /// For each node of the index, once it is asked for.
  std::vector<bool> follows_write_;
  /// For each node of the index, its place in the dataflow, or -1.
  std::vector<int> flow_nodes_;
  Dataflow flow_;
};

}  // namespace

Dataflow prune(const NodeIndex& index, Effects& effects, std::span<const SourceTensor> arguments,
               std::span<const SourceTensor> results, std::span<const int> awaited) {
  return Pruner(index, effects, arguments).run(results, awaited);
}

}  // namespace kiln::tf
