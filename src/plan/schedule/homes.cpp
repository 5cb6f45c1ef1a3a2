#include "plan/schedule/homes.h"

#include "graph/permutation.h"

namespace kiln::plan {

namespace {

/// Whether the node reshapes a transposed product, as after attention. That takes a copy unless the
/// product is stored transposed.
bool merges_heads(const Node& node) {
  if (!node.is<op::Reshape>() || !node.inputs[0].node->is<op::Transpose>()) {
    return false;
  }
  const Node* source = node.inputs[0].node->inputs[0].node;
  return (source->is<op::Reshape>() ? source->inputs[0].node : source)->is<op::MatMul>();
}

/// Whether the node appends to a value of open length that a loop may carry. What it appends must
/// not begin the result before that value is copied there, or `grow_in_place` could not join them.
bool may_append(const Node& node, bool is_nested) {
  const auto* concat = node.as<op::Concat>();
  if (!is_nested || concat == nullptr) {
    return false;
  }
  const Shape& shape = node.inputs[0].shape();
  return !shape[concat->axis].bounds().has_upper() &&
         product(std::span(shape).first(concat->axis)) == 1;
}

}  // namespace

std::vector<View> parts_of(const Node& node, const View& whole) {
  if (const auto* pad = node.as<op::Pad>()) {
    return {sliced(whole, pad->before, node.inputs[0].shape())};
  }
  const int axis = node.as<op::Concat>()->axis;
  std::vector<View> parts;
  std::vector<Dim> starts(whole.rank());
  for (const Value input : node.inputs) {
    parts.push_back(sliced(whole, starts, input.shape()));
    starts[axis] = starts[axis] + input.dim(axis);
  }
  return parts;
}

void find_homes(Plan& plan, const std::vector<Group>& groups, bool places_parts, bool is_nested,
                Homes& homes) {
  std::unordered_map<const Node*, size_t> positions;
  std::unordered_map<const Atom*, size_t> definitions;
  for (size_t i = 0; i < groups.size(); ++i) {
    positions[groups[i].root] = i;
    for (const Dim& symbol : groups[i].root->symbols) {
      definitions[symbol.as_symbol()] = i;
    }
  }
  const auto offer = [&](Value value, const View& home) {
    const auto position = positions.find(value.node);
    if (!places_parts || position == positions.end() || !home.has_dense_rows()) {
      return;
    }
    // The home must be known by the time that the value is computed.
    bool is_known = true;
    std::vector<Dim> dims = home.strides;
    dims.insert(dims.end(), {home.offset, plan.buffers[home.buffer].bytes});
    for (const Dim& dim : dims) {
      dim.for_each_symbol([&](const Atom& symbol) {
        const auto definition = definitions.find(&symbol);
        is_known =
            is_known && (definition == definitions.end() || definition->second < position->second);
      });
    }
    if (is_known) {
      homes.try_emplace(value, home);
    }
  };

  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    const Node& node = *group->root;
    auto home = homes.find(node.result());
    const bool is_assembly = node.is<op::Concat>() || node.is<op::Pad>();
    if (home == homes.end() && (is_assembly || merges_heads(node))) {
      const View fresh = plan.add_temporary(node.types[0].dtype, node.types[0].shape);
      home = homes.emplace(node.result(), fresh).first;
    }
    if (is_assembly) {
      const std::vector<View> parts = parts_of(node, home->second);
      for (size_t i = 0; i < (may_append(node, is_nested) ? 1 : parts.size()); ++i) {
        offer(node.inputs[i], parts[i]);
      }
    } else if (home != homes.end() && node.is<op::Reshape>()) {
      if (const std::optional<View> view = reshaped(home->second, node.inputs[0].shape())) {
        offer(node.inputs[0], *view);
      }
    } else if (home != homes.end() && node.is<op::Transpose>()) {
      const std::vector<int>& permutation = node.as<op::Transpose>()->permutation;
      offer(node.inputs[0], transposed(home->second, inverse_of(permutation)));
    }
  }
}

}  // namespace kiln::plan
