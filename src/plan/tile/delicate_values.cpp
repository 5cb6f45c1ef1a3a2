#include "plan/tile/delicate_values.h"

#include <unordered_map>

namespace kiln::plan {
namespace {

bool magnifies(const Node& node) {
  if (const auto* unary = node.as<op::Unary>()) {
    return unary->kind == UnaryKind::Log ||
           (unary->kind >= UnaryKind::Floor && unary->kind <= UnaryKind::RoundAway);
  }
  if (const auto* binary = node.as<op::Binary>()) {
    const Array* exponent = node.inputs[1].constant();
    const bool is_steep =
        exponent == nullptr || exponent->size() != 1 || exponent->double_at(0) < 1;
    return (binary->kind >= BinaryKind::FloorDiv && binary->kind <= BinaryKind::FloorMod) ||
           (binary->kind == BinaryKind::Pow && is_steep);
  }
  return node.is<op::Cast>() && is_integer(node.types[0].dtype);
}

bool is_exponential(const Node& node) {
  const auto* unary = node.as<op::Unary>();
  return node.is<op::Softmax>() ||
         (unary != nullptr && (unary->kind == UnaryKind::Exp || unary->kind == UnaryKind::Sigmoid));
}

}  // namespace

std::unordered_set<const Node*> find_delicate_values(const Graph& graph) {
  std::unordered_set<const Node*> found;
  std::vector<const Node*> pending;
  const auto mark = [&](const Node* node) {
    if (!is_exponential(*node) && found.insert(node).second) {
      pending.push_back(node);
    }
  };
  const auto mark_floats = [&](const Values& values) {
    for (const Value value : values) {
      if (is_float(value.dtype())) {
        mark(value.node);
      }
    }
  };
  // A parameter of a region stands for all that goes into its node, and comes out of its regions.
  std::unordered_map<const Node*, const Node*> owners;
  for_each_node(graph.body, [&](const Node& node) {
    if (magnifies(node)) {
      mark_floats(node.inputs);
    }
    for (const Region& region : node.regions) {
      for (const auto& parameter : region.parameters) {
        owners[parameter.get()] = &node;
      }
    }
  });
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    mark_floats(node->inputs);
    for (const Region& region : node->regions) {
      mark_floats(region.results);
    }
    if (const auto owner = owners.find(node); owner != owners.end()) {
      mark(owner->second);
    }
  }
  return found;
}

}  // namespace kiln::plan
