#include "tools/convert/convert_checks.h"

#include <algorithm>
#include <set>
#include <span>
#include <string_view>
#include <unordered_set>

namespace kiln {
namespace {

using Names = std::set<std::string>;
using Nodes = std::span<const std::unique_ptr<Node>>;

/// The source nodes of these ops.
Names nodes_of(const ModelInfo& info, std::initializer_list<std::string_view> ops) {
  Names names;
  for (const auto& use : info.ops) {
    std::string_view op = use.name;
    op.remove_prefix(op.starts_with("Flex") ? 4 : 0);
    if (std::ranges::count(ops, op) > 0) {
      names.insert(use.nodes.begin(), use.nodes.end());
    }
  }
  return names;
}

bool is_check(const Node& node) {
  const auto* assertion = node.as<op::Assert>();
  return assertion != nullptr && !assertion->is_assumption;
}

/// Removes the nodes that `pick` says so of. It is given each node with those that follow it.
void remove_nodes(Region& region, FunctionRef<bool(Nodes)> pick) {
  std::vector<std::unique_ptr<Node>> kept;
  for (size_t i = 0; i < region.nodes.size(); ++i) {
    for (Region& inner : region.nodes[i]->regions) {
      remove_nodes(inner, pick);
    }
    if (!pick(Nodes(region.nodes).subspan(i))) {
      kept.push_back(std::move(region.nodes[i]));
    }
  }
  region.nodes = std::move(kept);
}

bool is_known_from_sizes(const Node& node) {
  return node.is<op::Constant>() || node.is<op::DimValues>();
}

bool compares_sizes(const Node& node) {
  return node.is<op::Compare>() &&
         std::ranges::all_of(node.inputs, [](Value x) { return is_known_from_sizes(*x.node); });
}

/// The nodes from the first one on that moves or computes data.
Nodes skip_checks(Nodes nodes) {
  const auto is_work = [](const auto& node) {
    return !is_known_from_sizes(*node) && !compares_sizes(*node) &&
           !node->template is<op::Assert>();
  };
  return {std::ranges::find_if(nodes, is_work), nodes.end()};
}

/// A single open extent is written as -1, which fits whatever arrives.
bool reshape_checks_sizes(const Node& reshape) {
  const Shape& shape = reshape.types[0].shape;
  Dim fixed = 1;
  Shape open;
  for (const Dim& dim : shape) {
    if (dim.is_constant()) {
      fixed = fixed * dim;
    } else {
      open.push_back(dim);
    }
  }
  return open.size() != 1 || open[0] == floor_div(reshape.inputs[0].type().size(), fixed);
}

/// A fixed number of elements is gathered, which fails out of range.
bool slice_checks_sizes(const Node& node, const op::Slice& slice) {
  for (size_t axis = 0; axis < slice.shape.size(); ++axis) {
    if (!slice.shape[axis].is_constant() &&
        (slice.starts[axis] != 0 || slice.shape[axis] != node.inputs[0].shape()[axis])) {
      return false;
    }
  }
  return true;
}

/// Whether the op that a check of sizes comes before fails in TFLite too. The open axes of the
/// `clamping` source nodes are always in range.
bool kernel_repeats(Nodes from_check, const Names& clamping) {
  const std::string& name = from_check[0]->name;
  Nodes rest = skip_checks(from_check);
  if (rest.empty() || rest[0]->name != name) {
    return false;
  }
  if (const auto* slice = rest[0]->as<op::Slice>()) {
    return clamping.contains(name) || slice_checks_sizes(*rest[0], *slice);
  }
  if (rest[0]->is<op::Reshape>() && reshape_checks_sizes(*rest[0])) {
    return true;
  }
  // The builder respells the operands of these ops with reshapes.
  while (!rest.empty() && rest[0]->name == name && rest[0]->is<op::Reshape>()) {
    rest = skip_checks(rest.subspan(1));
  }
  return !rest.empty() && rest[0]->name == name &&
         (rest[0]->is<op::Broadcast>() || rest[0]->is<op::Concat>() || rest[0]->is<op::MatMul>() ||
          rest[0]->is<op::Conv>() || rest[0]->is<op::ConvTranspose>() ||
          rest[0]->is<op::Resize>() || rest[0]->is<op::TopK>());
}

}  // namespace

std::vector<std::string> remove_needless_checks(Graph& graph, const ModelInfo& info) {
  const Names own = nodes_of(info, {"Assert", "CheckNumerics", "CheckNumericsV2"});
  const Names clamping = nodes_of(info, {"StridedSlice", "STRIDED_SLICE"});
  std::vector<std::string> removed;
  remove_nodes(graph.body, [&](Nodes nodes) {
    const Node& node = *nodes[0];
    if (!is_check(node)) {
      return false;
    }
    if (own.contains(node.name)) {
      removed.push_back(node.name);
      return true;
    }
    return compares_sizes(*node.inputs[0].node) && kernel_repeats(nodes, clamping);
  });
  return removed;
}

void remove_float64_checks(Graph& graph) {
  std::unordered_set<const Node*> affected;
  const auto is_affected = [&](Value x) {
    return x.dtype() == DType::Float64 || affected.contains(x.node);
  };
  for_each_node(graph.body, [&](const Node& node) {
    if (std::ranges::any_of(node.inputs, is_affected)) {
      affected.insert(&node);
    }
  });
  remove_nodes(graph.body, [&](Nodes nodes) {
    return is_check(*nodes[0]) && affected.contains(nodes[0].get());
  });
}

bool relies_on_elements(const Graph& graph, const ModelInfo& info) {
  const Names comparing =
      nodes_of(info, {"Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual",
                      "Minimum", "Maximum", "ClipByValue", "Sign", "EQUAL", "NOT_EQUAL", "LESS",
                      "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "MINIMUM", "MAXIMUM", "SIGN"});
  // Such a node leaves only its result, where one that waits for the run leaves an op.
  Names settled;
  Names waiting;
  bool reads_sizes = false;
  for_each_node(graph.body, [&](const Node& node) {
    reads_sizes = reads_sizes || node.is<op::DimValues>();
    if (reads_sizes && comparing.contains(node.name)) {
      (is_known_from_sizes(node) ? settled : waiting).insert(node.name);
    }
  });
  return !std::ranges::includes(waiting, settled);
}

}  // namespace kiln
