#include "graph/graph.h"

namespace kiln {

const Type& Value::type() const {
  return node->types[index];
}

const Dim& Value::dim(int64_t axis) const {
  return shape()[normalize_axis(axis, rank())];
}

const Array* Value::constant() const {
  const auto* constant = node->as<op::Constant>();
  return constant != nullptr ? &constant->value : nullptr;
}

Node::Node(Op op, Values inputs, std::string name)
    : op(std::move(op)), inputs(std::move(inputs)), name(std::move(name)) {}

Node::~Node() = default;

Values Node::results() const {
  Values values;
  for (size_t i = 0; i < types.size(); ++i) {
    values.push_back(result(static_cast<int>(i)));
  }
  return values;
}

bool is_elementwise(const Node& node) {
  return node.is<op::Unary>() || node.is<op::Binary>() || node.is<op::Compare>() ||
         node.is<op::Select>() || node.is<op::Cast>() || node.is<op::Lookup>();
}

bool has_effects(const Node& node) {
  const auto is_effect = [](const Node& candidate) {
    const auto* call = candidate.as<op::RuntimeCall>();
    return candidate.is<op::WriteState>() || candidate.is<op::Assert>() ||
           (call != nullptr && call->table >= 0);
  };
  bool found = is_effect(node);
  for (const Region& region : node.regions) {
    for_each_node(region, [&](const Node& inner) { found = found || is_effect(inner); });
  }
  return found;
}

void for_each_node(const Region& region, FunctionRef<void(Node&)> visit) {
  for (const auto& parameter : region.parameters) {
    visit(*parameter);
  }
  for (const auto& node : region.nodes) {
    visit(*node);
    for (const Region& inner : node->regions) {
      for_each_node(inner, visit);
    }
  }
}

void for_each_dim(const Node& node, FunctionRef<void(const Dim&)> visit) {
  const auto visit_all = [&](const std::vector<Dim>& dims) {
    for (const Dim& dim : dims) {
      visit(dim);
    }
  };
  const auto visit_window = [&](const Window& window) {
    for (const WindowAxis& axis : window) {
      visit(axis.before);
      visit(axis.after);
    }
  };
  for (const Type& type : node.types) {
    visit_all(type.shape);
  }
  // The dims of the other ops all appear in their types.
  if (const auto* values = node.as<op::DimValues>()) {
    visit_all(values->dims);
  } else if (const auto* slice = node.as<op::Slice>()) {
    visit_all(slice->starts);
  } else if (const auto* update = node.as<op::UpdateSlice>()) {
    visit_all(update->starts);
  } else if (const auto* top_k = node.as<op::TopK>()) {
    visit(top_k->skipped);
  } else if (const auto* call = node.as<op::RuntimeCall>()) {
    visit(call->first_element);
  } else if (const auto* pad = node.as<op::Pad>()) {
    visit_all(pad->before);
    visit_all(pad->after);
  } else if (const auto* conv = node.as<op::Conv>()) {
    visit_window(conv->window);
  } else if (const auto* transposed = node.as<op::ConvTranspose>()) {
    visit_window(transposed->window);
  } else if (const auto* pool = node.as<op::Pool>()) {
    visit_window(pool->window);
  }
}

}  // namespace kiln
