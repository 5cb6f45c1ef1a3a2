#include "import/tensorflow/flow/node_index.h"

#include <charconv>

#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/output_arguments.h"

namespace kiln::tf {
namespace {

/// Removes a final ":N" from `name` and returns N, or 0 if there is none.
int take_index(std::string_view& name) {
  constexpr size_t kMostDigits = 6;
  const size_t colon = name.rfind(':');
  if (colon == std::string_view::npos) {
    return 0;
  }
  const std::string_view digits = name.substr(colon + 1);
  if (digits.empty() || digits.size() > kMostDigits ||
      digits.find_first_not_of("0123456789") != std::string_view::npos) {
    return 0;
  }
  int index = 0;
  std::from_chars(digits.begin(), digits.end(), index);
  name = name.substr(0, colon);
  return index;
}

}  // namespace

Functions index_functions(const proto::GraphDef& graph) {
  Functions functions;
  for (const proto::FunctionDef& function : graph.library().function()) {
    functions.emplace(function.signature().name(), &function);
  }
  return functions;
}

NodeIndex::NodeIndex(const proto::GraphDef& graph) {
  for (const proto::NodeDef& node : graph.node()) {
    add(node);
  }
}

NodeIndex::NodeIndex(const proto::FunctionDef& function, const Functions& functions)
    : functions_(&functions) {
  for (const proto::NodeDef& node : function.node_def()) {
    add(node);
  }
  for (int i = 0; i < function.signature().input_arg_size(); ++i) {
    arguments_.emplace(function.signature().input_arg(i).name(), i);
  }
}

void NodeIndex::add(const proto::NodeDef& node) {
  if (!positions_.emplace(node.name(), size()).second) {
    fail("the model has two nodes named '{}'", node.name());
  }
  nodes_.push_back(&node);
}

std::optional<int> NodeIndex::find_node(std::string_view name) const {
  const auto found = positions_.find(name);
  return found != positions_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<int> NodeIndex::first_of_output_argument(const proto::NodeDef& node,
                                                       std::string_view argument) const {
  if (const auto callee = functions_->find(node.op()); callee != functions_->end()) {
    const auto& results = callee->second->signature().output_arg();
    for (int i = 0; i < results.size(); ++i) {
      if (results[i].name() == argument) {
        return i;
      }
    }
    return std::nullopt;
  }
  const std::vector<OutputArgument> outputs = output_arguments(SourceNode(node));
  if (outputs.size() <= 1) {
    return 0;
  }
  for (const OutputArgument& output : outputs) {
    if (output.name == argument) {
      return output.first;
    }
  }
  return std::nullopt;
}

std::optional<SourceTensor> NodeIndex::find_tensor(std::string_view name) const {
  const int index = take_index(name);
  if (const auto argument = arguments_.find(name); argument != arguments_.end()) {
    return SourceTensor{SourceTensor::kArgument, argument->second};
  }
  const size_t colon = functions_ != nullptr ? name.rfind(':') : std::string_view::npos;
  const std::optional<int> node = find_node(name.substr(0, colon));
  if (!node) {
    return std::nullopt;
  }
  const std::optional<int> first =
      colon == std::string_view::npos
          ? 0
          : first_of_output_argument(*nodes_[*node], name.substr(colon + 1));
  return first ? std::optional(SourceTensor{*node, *first + index}) : std::nullopt;
}

std::optional<SourceTensor> NodeIndex::input(int node, int position) const {
  const auto& inputs = nodes_[node]->input();
  return position < inputs.size() ? find_tensor(inputs[position]) : std::nullopt;
}

std::optional<SourceTensor> NodeIndex::origin_of_input(int node, int position) const {
  std::optional<SourceTensor> tensor = input(node, position);
  // The count of steps ends a cycle.
  for (int steps = 0; steps < size() && tensor && tensor->node != SourceTensor::kArgument &&
                      nodes_[tensor->node]->op() == "Identity";
       ++steps) {
    tensor = input(tensor->node, 0);
  }
  return tensor;
}

std::vector<std::vector<int>> NodeIndex::readers() const {
  std::vector<std::vector<int>> all(size());
  for (int node = 0; node < size(); ++node) {
    for (const std::string_view name : nodes_[node]->input()) {
      const std::optional<SourceTensor> input =
          find_tensor(name.substr(name.starts_with('^') ? 1 : 0));
      if (input && input->node != SourceTensor::kArgument) {
        all[input->node].push_back(node);
      }
    }
  }
  return all;
}

std::vector<bool> reachable(const std::vector<std::vector<int>>& edges, std::vector<int> starts) {
  std::vector<bool> is_reached(edges.size());
  while (!starts.empty()) {
    const int node = starts.back();
    starts.pop_back();
    if (!is_reached[node]) {
      is_reached[node] = true;
      starts.insert(starts.end(), edges[node].begin(), edges[node].end());
    }
  }
  return is_reached;
}

}  // namespace kiln::tf
