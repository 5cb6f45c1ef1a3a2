#include "plan/legalize/hoist_products.h"

#include <algorithm>
#include <unordered_set>

namespace kiln::plan {
namespace {

/// `value` before any change of its shape or type, and before any constant was added.
Value origin_of(Value value) {
  while (true) {
    const Node& node = *value.node;
    const auto* binary = node.as<op::Binary>();
    const bool is_sum =
        binary != nullptr && (binary->kind == BinaryKind::Add || binary->kind == BinaryKind::Sub);
    if (node.is<op::Reshape>() || node.is<op::Cast>() ||
        (is_sum && node.inputs[1].constant() != nullptr)) {
      value = node.inputs[0];
    } else if (is_sum && node.inputs[0].constant() != nullptr) {
      value = node.inputs[1];
    } else {
      return value;
    }
  }
}

class LoopBody {
 public:
  explicit LoopBody(const Region& body) {
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      const Value parameter = body.parameters[i]->result();
      own_.insert(parameter.node);
      if (body.results[i] != parameter && origin_of(body.results[i]) == parameter) {
        counters_.insert(parameter.node);
      }
    }
    for (const auto& node : body.nodes) {
      own_.insert(node.get());
      if (node->is<op::ReadDims>() && node->symbols.size() == 1 && counts(node->inputs[0])) {
        counting_symbols_.insert(node->symbols[0].as_symbol());
      }
    }
  }

  /// Whether the node takes whole rows of a tensor from before the loop, where a counter says.
  bool is_step(const Node& node) const {
    const auto* gather = node.as<op::Gather>();
    const auto* slice = node.as<op::Slice>();
    if ((gather == nullptr && slice == nullptr) || !own_.contains(&node) ||
        own_.contains(node.inputs[0].node) || node.inputs[0].rank() < 2) {
      return false;
    }
    const Value sequence = node.inputs[0];
    if (gather != nullptr) {
      return gather->axis < sequence.rank() - 1 && node.inputs[1].type().size() == 1 &&
             counts(node.inputs[1]);
    }
    int moving_axes = 0;
    int whole_axes = 0;
    for (int axis = 0; axis < sequence.rank(); ++axis) {
      bool moves = false;
      slice->starts[axis].for_each_symbol(
          [&](const Atom& symbol) { moves = moves || counting_symbols_.contains(&symbol); });
      moving_axes += moves && slice->shape[axis] == 1 && axis < sequence.rank() - 1 ? 1 : 0;
      whole_axes += slice->starts[axis] == 0 && slice->strides[axis] == 1 &&
                            slice->shape[axis] == sequence.dim(axis)
                        ? 1
                        : 0;
    }
    return moving_axes == 1 && whole_axes == sequence.rank() - 1;
  }

 private:
  bool counts(Value index) const { return counters_.contains(origin_of(index).node); }

  std::unordered_set<const Node*> own_;
  std::unordered_set<const Node*> counters_;
  std::unordered_set<const Atom*> counting_symbols_;
};

}  // namespace

std::vector<StepProduct> find_step_products(const Node& loop) {
  const Region& region = loop.regions[1];
  const LoopBody body(region);
  std::vector<StepProduct> found;
  for (const auto& node : region.nodes) {
    const auto* matmul = node->as<op::MatMul>();
    if (matmul == nullptr || matmul->transpose_a || node->types[0].dtype != DType::Float32 ||
        node->inputs[1].constant() == nullptr || node->inputs[1].rank() != 2) {
      continue;
    }
    const Value rows = node->inputs[0];
    const Node& step = *(rows.node->is<op::Reshape>() ? rows.node->inputs[0] : rows).node;
    if (body.is_step(step) && step.inputs[0].dim(-1) == rows.dim(-1)) {
      found.push_back({node.get(), &step});
    }
  }
  return found;
}

Value multiply_all_steps(Builder& b, const StepProduct& found, Value sequence) {
  const Value weights = b.constant(*found.product->inputs[1].constant());
  return b.append(found.product->op, {sequence, weights})[0];
}

Value take_step(Builder& b, const StepProduct& found, Values operands) {
  Op op = found.step->op;
  if (auto* slice = std::get_if<op::Slice>(&op)) {
    slice->shape.back() = operands[0].dim(-1);
  }
  const Value rows = b.append(std::move(op), std::move(operands))[0];
  return b.append(op::Reshape{found.product->types[0].shape}, {rows})[0];
}

}  // namespace kiln::plan
