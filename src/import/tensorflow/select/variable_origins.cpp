#include "import/tensorflow/select/variable_origins.h"

#include <algorithm>

#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/dataflow.h"
#include "import/tensorflow/flow/table_nodes.h"
#include "support/numbers.h"

namespace kiln::tf {
namespace {

bool is_assignment(const proto::NodeDef& node) {
  return node.op() == "Assign" || node.op() == "AssignVariableOp" ||
         node.op().starts_with("LookupTableImport");
}

/// Parses "10 4 0,5:-": the whole tensor's extents, then "start,length" or "-" for each axis.
std::optional<TensorBlock> parse_block(const std::string& text) {
  if (text.empty()) {
    return std::nullopt;
  }
  TensorBlock block;
  for (size_t first = text.rfind(' ') + 1; first < text.size();) {
    const std::string axis = text.substr(first, text.find(':', first) - first);
    first += axis.size() + 1;
    const size_t comma = axis.find(',');
    const auto start = axis == "-" ? 0 : try_parse<int64_t>(axis.substr(0, comma));
    const auto length = axis == "-" ? -1 : try_parse<int64_t>(axis.substr(comma + 1));
    if (!start || !length || (axis != "-" && comma == std::string::npos)) {
      fail("the restore op has the malformed slice '{}'", text);
    }
    block.starts.push_back(*start);
    block.lengths.push_back(*length);
  }
  return block;
}

/// Element `index` of the string constant that is input `position` of a node.
std::string string_input(const NodeIndex& nodes, int node, int position, int index) {
  const std::optional<SourceTensor> input = nodes.origin_of_input(node, position);
  if (!input || input->node == SourceTensor::kArgument) {
    fail("the restore op '{}' does not name its tensors with constants", nodes[node].name());
  }
  const auto& strings = constant_tensor(nodes[input->node]).string_val();
  return strings.empty() ? "" : strings[std::min(index, strings.size() - 1)];
}

class OriginFinder {
 public:
  OriginFinder(const proto::MetaGraphDef& meta_graph, const NodeIndex& nodes,
               const Functions& functions, VariableNames& names)
      : meta_graph_(meta_graph), nodes_(nodes), functions_(functions), names_(names) {}

  VariableOrigins run(const Checkpoint& checkpoint) && {
    for (const int node : ancestors(meta_graph_.saver_def().restore_op_name())) {
      follow_restore(nodes_, node, {});
      follow_restore_function(node);
    }
    if (meta_graph_.has_object_graph_def()) {
      bind_captures(checkpoint);
    } else if (!meta_graph_.has_saver_def() && checkpoint.has_index()) {
      bind_by_name();
    }
    return std::move(origins_);
  }

 private:
  /// The variable that `node` declares, or null if it is null or declares none.
  const proto::NodeDef* declared_by(const proto::NodeDef* node) const {
    return node != nullptr && (is_variable(*node) || is_table(*node))
               ? &names_.first_declaration(*node)
               : nullptr;
  }

  void bind_by_name() {
    const auto* collection = find_entry(meta_graph_.collection_def(), "variables");
    if (collection == nullptr) {
      return;
    }
    for (const std::string& bytes : collection->bytes_list().value()) {
      proto::VariableDef variable;
      const std::optional<SourceTensor> tensor = parse_binary(bytes, variable)
                                                     ? nodes_.find_tensor(variable.variable_name())
                                                     : std::nullopt;
      const proto::VariableDef::Slice& slice = variable.save_slice_info_def();
      if (!tensor || slice.var_offset_size() != slice.var_shape_size()) {
        fail("the model's list of variables is damaged");
      }
      VariableOrigin origin{nodes_[tensor->node].name()};
      if (variable.has_save_slice_info_def()) {
        origin = {slice.full_name(),
                  TensorBlock{{slice.var_offset().begin(), slice.var_offset().end()},
                              {slice.var_shape().begin(), slice.var_shape().end()}}};
      }
      origins_[declared_by(&nodes_[tensor->node])] = std::move(origin);
    }
  }

  /// The node of this name, if there is one, and all that it needs.
  std::vector<int> ancestors(std::string_view name) const {
    std::vector<int> found;
    if (const std::optional<SourceTensor> root = nodes_.find_tensor(name)) {
      Effects effects(functions_);
      for (const FlowNode& node : prune(nodes_, effects, {}, {}, std::span(&root->node, 1)).nodes) {
        found.push_back(nodes_.find_node(node.name).value_or(root->node));
      }
    }
    return found;
  }

  const proto::NodeDef* input_node(int node, int position) const {
    const std::optional<SourceTensor> input = nodes_.origin_of_input(node, position);
    return input ? &nodes_[input->node] : nullptr;
  }

  /// Binds the variable if `node` assigns it an output of RestoreV2. Where `nodes` are those of a
  /// function, `caller` is the node of the graph that calls it.
  void follow_restore(const NodeIndex& nodes, int node, std::optional<int> caller) {
    if (!is_assignment(nodes[node])) {
      return;
    }
    const std::optional<SourceTensor> target = nodes.origin_of_input(node, 0);
    std::optional<SourceTensor> value = nodes.origin_of_input(node, 1);
    const bool is_reshaped =
        value && value->node != SourceTensor::kArgument && nodes[value->node].op() == "Reshape";
    if (is_reshaped) {
      value = nodes.origin_of_input(value->node, 0);
    }
    if (!target || !value || value->node == SourceTensor::kArgument) {
      return;
    }
    const std::string& op = nodes[value->node].op();
    if (op == "Restore" || op == "RestoreSlice") {
      fail("the checkpoint has the format from before TensorFlow 0.12; save the model again");
    }
    const proto::NodeDef* variable = target->node != SourceTensor::kArgument
                                         ? &nodes[target->node]
                                         : input_node(caller.value_or(0), target->index);
    if (op == "RestoreV2") {
      origins_[declared_by(variable)] = {
          string_input(nodes, value->node, 1, value->index),
          parse_block(string_input(nodes, value->node, 2, value->index)), is_reshaped};
    }
    if (const std::optional<SourceTensor> second = nodes.origin_of_input(node, 2);
        op == "RestoreV2" && writes_table(nodes[node].op()) && second) {
      origins_[declared_by(variable)].values_key =
          string_input(nodes, second->node, 1, second->index);
    }
  }

  const std::string* callee(int node) const {
    const proto::AttrValue* function = find_entry(nodes_[node].attr(), "f");
    return function != nullptr ? &function->func().name() : nullptr;
  }

  void follow_restore_function(int caller) {
    const std::string* name = callee(caller);
    if (name != nullptr && functions_.contains(*name)) {
      const NodeIndex body(*functions_.at(*name), functions_);
      for (int node = 0; node < body.size(); ++node) {
        follow_restore(body, node, caller);
      }
    }
  }

  /// A signature's call takes the objects that its function captures as its last inputs. Objects
  /// have the same numbers in the checkpoint's object graph, which gives their keys.
  void bind_captures(const Checkpoint& checkpoint) {
    proto::CheckpointObjectGraph objects;
    const Array stored = checkpoint.read("_CHECKPOINTABLE_OBJECT_GRAPH");
    if (stored.size() != 1 || !parse_binary(stored.string_at(0), objects)) {
      fail("the checkpoint's object graph is damaged");
    }
    for (int node = 0; node < nodes_.size(); ++node) {
      const std::string* name = callee(node);
      const auto* function =
          name != nullptr ? find_entry(meta_graph_.object_graph_def().concrete_functions(), *name)
                          : nullptr;
      if (function == nullptr) {
        continue;
      }
      const auto& inputs = nodes_[node].input();
      const auto is_data = [](const std::string& input) { return !input.starts_with('^'); };
      auto position =
          std::count_if(inputs.begin(), inputs.end(), is_data) - function->bound_inputs_size();
      for (const int object : function->bound_inputs()) {
        if (position >= 0 && object >= 0 && object < objects.nodes_size()) {
          bind_object(declared_by(input_node(node, static_cast<int>(position))),
                      objects.nodes(object));
        }
        ++position;
      }
    }
  }

  void bind_object(const proto::NodeDef* variable,
                   const proto::CheckpointObjectGraph::Object& object) {
    for (const auto& attribute : object.attributes()) {
      if (attribute.name() == "VARIABLE_VALUE" && !is_partition(variable)) {
        origins_[variable] = {attribute.checkpoint_key()};
      } else if (attribute.name() == "table") {
        origins_[variable] = {.key = attribute.checkpoint_key() + "-keys",
                              .values_key = attribute.checkpoint_key() + "-values"};
      }
    }
  }

  /// Only the restore op says which block of an entry the shard of a variable is.
  bool is_partition(const proto::NodeDef* variable) const {
    const auto found = origins_.find(variable);
    return found != origins_.end() && found->second.block;
  }

  const proto::MetaGraphDef& meta_graph_;
  const NodeIndex& nodes_;
  const Functions& functions_;
  VariableNames& names_;
  VariableOrigins origins_;
};

}  // namespace

VariableOrigins find_variable_origins(const proto::MetaGraphDef& meta_graph, const NodeIndex& nodes,
                                      const Functions& functions, const Checkpoint& checkpoint,
                                      VariableNames& names) {
  return OriginFinder(meta_graph, nodes, functions, names).run(checkpoint);
}

}  // namespace kiln::tf
