#include "import/tensorflow/dataflow.h"

#include <algorithm>
#include <map>

#include "import/tensorflow/messages.h"
#include "import/tensorflow/structure_table.h"

namespace kiln::tf {
namespace {

class Pruner {
 public:
  Pruner(const NodeIndex& index, std::span<const SourceTensor> arguments)
      : index_(index), flow_nodes_(index.size(), -1) {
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
    }
    return std::move(flow_);
  }

 private:
  int reach(int source_node) {
    if (flow_nodes_[source_node] < 0) {
      const proto::NodeDef& definition = index_[source_node];
      flow_nodes_[source_node] = static_cast<int>(flow_.nodes.size());
      flow_.nodes.push_back({&definition, definition.name(), definition.op()});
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

  void connect(size_t node) {
    const proto::NodeDef& definition = *flow_.nodes[node].definition;
    const StructureRow* row = find_structure_row(definition.op());
    const size_t inputs_read = row != nullptr ? row->inputs_read : StructureRow::kAllInputs;
    std::vector<Edge> inputs;
    std::vector<int> controls;
    for (const std::string_view name : definition.input()) {
      const bool is_control = name.starts_with('^');
      if (!is_control && inputs.size() == inputs_read) {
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
      } else if (!arguments_.contains(*tensor)) {
        controls.push_back(await(tensor->node));
      }
    }
    flow_.nodes[node].inputs = std::move(inputs);
    flow_.nodes[node].controls = std::move(controls);
  }

  const NodeIndex& index_;
  std::map<SourceTensor, int> arguments_;
  /// For each node of the index, its place in the dataflow, or -1.
  std::vector<int> flow_nodes_;
  Dataflow flow_;
};

}  // namespace

Dataflow prune(const NodeIndex& index, std::span<const SourceTensor> arguments,
               std::span<const SourceTensor> results, std::span<const int> effects) {
  return Pruner(index, arguments).run(results, effects);
}

}  // namespace kiln::tf
