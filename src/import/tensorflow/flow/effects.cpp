#include "import/tensorflow/flow/effects.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <iterator>
#include <unordered_set>

#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/structure_table.h"
#include "import/tensorflow/flow/table_nodes.h"
#include "import/tensorflow/ops/op_table.h"
#include "support/limits.h"

namespace kiln::tf {
namespace {

bool starts_with_any(std::string_view op, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view text) { return op.starts_with(text); });
}

/// Unsupported ops are among them, so that they are refused and not passed over.
bool is_variable_write(std::string_view op) {
  if (op.starts_with("Resource")) {
    return !op.starts_with("ResourceGather");
  }
  return op != "ScatterNd" && op != "ScatterNdNonAliasingAdd" &&
         starts_with_any(op, {"Assign", "Scatter", "StridedSliceAssign", "Apply", "SparseApply",
                              "CountUpTo", "DestroyResourceOp", "Rng", "StatefulRandom",
                              "StatefulStandard", "StatefulTruncated", "StatefulUniform"});
}

/// Nothing that Tensorkiln computes can read a variable or a table of a type that it lacks.
bool writes_unreadable_state(const proto::NodeDef& node) {
  const auto is_lacking = [&](std::string_view attribute) {
    const proto::AttrValue* type = find_entry(node.attr(), attribute);
    return type != nullptr && type->has_type() && !to_dtype(type->type());
  };
  return (is_variable_write(node.op()) || writes_table(node.op())) &&
         std::ranges::any_of(std::array{"dtype", "T", "Tkey", "Tval", "Tin", "Tout"}, is_lacking);
}

Effect own_effect(const proto::NodeDef& node) {
  if (is_variable_write(node.op()) || writes_table(node.op())) {
    return writes_unreadable_state(node) ? Effect::None : Effect::WritesVariable;
  }
  return starts_with_any(node.op(), {"Assert", "CheckNumerics", "TensorArrayScatter",
                                     "TensorArraySplit", "TensorArrayWrite"})
             ? Effect::Other
             : Effect::None;
}

}  // namespace

bool Effects::is_known(std::string_view op) const {
  return find_structure_row(op) != nullptr || find_op_row(op) != nullptr || functions_.contains(op);
}

bool Effects::only_orders(const proto::NodeDef& node) const {
  return writes_unreadable_state(node) || is_table(node) ||
         (is_known(node.op()) &&
          (!callees(node).empty() ||
           starts_with_any(node.op(), {"Const", "Identity", "LookupTable", "NoOp", "ReadVariableOp",
                                       "ResourceGather", "VarHandleOp", "VarIsInitializedOp",
                                       "VariableShape"})));
}

std::vector<std::string_view> Effects::callees(const proto::NodeDef& node) const {
  std::vector<std::string_view> names;
  if (functions_.contains(node.op())) {
    names.emplace_back(node.op());
  }
  for (const auto& attribute : node.attr()) {
    if (attribute.key().starts_with('_')) {
      continue;  // Such as the function for the gradient.
    }
    if (attribute.value().has_func()) {
      names.emplace_back(attribute.value().func().name());
    }
    for (const proto::Named& function : attribute.value().list().func()) {
      names.emplace_back(function.name());
    }
  }
  return names;
}

Effect Effects::of(const proto::NodeDef& node, int depth) {
  Effect effect = functions_.contains(node.op()) ? Effect::None : own_effect(node);
  for (const std::string_view name : callees(node)) {
    effect = std::max(effect, of_function(name, depth + 1));
  }
  return effect;
}

Effect Effects::of_function(std::string_view name, int depth) {
  // The worst is assumed of a function that is missing, recursive or too deep, so that it is
  // reached and refused.
  const auto [entry, is_new] = known_.try_emplace(name, Effect::WritesVariable);
  const auto found = functions_.find(name);
  if (!is_new || found == functions_.end() || depth > current_limits().call_depth) {
    return entry->second;
  }
  const proto::FunctionDef& function = *found->second;
  std::unordered_set<std::string_view> awaited;
  for (const auto& output : function.control_ret()) {
    awaited.insert(output.value());
  }
  for (const proto::NodeDef& node : function.node_def()) {
    for (const std::string_view input : node.input()) {
      if (input.starts_with('^')) {
        awaited.insert(input.substr(1));
      }
    }
  }
  Effect effect = Effect::None;
  for (const proto::NodeDef& node : function.node_def()) {
    const bool is_mystery =
        awaited.contains(node.name()) && !is_known(node.op()) && !only_orders(node);
    effect = std::max({effect, of(node, depth), is_mystery ? Effect::Other : Effect::None});
  }
  return known_[name] = effect;
}

std::vector<int> loose_effects(const NodeIndex& nodes, const std::vector<bool>& has_run,
                               const std::vector<SourceTensor>& results, Effects& effects) {
  std::vector<int> loose;
  bool has_frames = false;
  for (int node = 0; node < nodes.size(); ++node) {
    has_frames = has_frames || nodes[node].op().ends_with("Switch");
    if (!has_run[node] && effects.of(nodes[node]) != Effect::None) {
      loose.push_back(node);
    }
  }
  if (loose.empty() || !has_frames) {
    return loose;
  }
  // A node within a branch or a loop cannot be waited for, but the end of that branch or loop can.
  const std::vector<std::vector<int>> readers = nodes.readers();
  const std::vector<bool> is_after = reachable(readers, loose);
  std::vector<int> ends;
  for (int node = 0; node < nodes.size(); ++node) {
    const std::string& op = nodes[node].op();
    if (is_after[node] && readers[node].empty() && (op == "Merge" || op == "Exit")) {
      ends.push_back(node);
    }
  }
  for (const SourceTensor result : results) {
    if (result.node != SourceTensor::kArgument && is_after[result.node]) {
      ends.push_back(result.node);
    }
  }
  std::vector<std::vector<int>> sources(nodes.size());
  for (int node = 0; node < nodes.size(); ++node) {
    for (const int reader : readers[node]) {
      sources[reader].push_back(node);
    }
  }
  const std::vector<bool> is_awaited = reachable(sources, ends);
  std::ranges::copy_if(loose, std::back_inserter(ends),
                       [&](int node) { return !is_awaited[node]; });
  return ends;
}

}  // namespace kiln::tf
