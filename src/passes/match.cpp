#include "passes/match.h"

#include <algorithm>
#include <cstring>

namespace kiln {

const Values* operands_of(Value value, UnaryKind kind) {
  const auto* unary = value.node->as<op::Unary>();
  return unary != nullptr && unary->kind == kind ? &value.node->inputs : nullptr;
}

const Values* operands_of(Value value, BinaryKind kind) {
  const auto* binary = value.node->as<op::Binary>();
  return binary != nullptr && binary->kind == kind ? &value.node->inputs : nullptr;
}

std::optional<double> uniform_value(Value value) {
  const Array* array = value.constant();
  if (array == nullptr || array->size() == 0 || array->dtype() == DType::Complex64 ||
      array->dtype() == DType::String) {
    return std::nullopt;
  }
  const int size = size_of(array->dtype());
  const bool repeats =
      std::memcmp(array->data(), array->data() + size, array->byte_size() - size) == 0;
  return repeats ? std::optional(array->double_at(0)) : std::nullopt;
}

Value stored_value(Value value) {
  while (value.node->is<op::Bitcast>() && value.node->inputs[0].dtype() == value.dtype() &&
         value.node->inputs[0].shape() == value.shape()) {
    value = value.node->inputs[0];
  }
  return value;
}

size_t aligned_operand_count(const Node& node) {
  return node.is<op::Lookup>() ? 1 : node.inputs.size();
}

int long_axis_count(const Shape& shape) {
  return static_cast<int>(shape.size() - std::ranges::count(shape, Dim(1)));
}

Value reduced_rows(Value value, Combiner combiner) {
  const auto* reduce = value.node->as<op::Reduce>();
  if (reduce == nullptr || reduce->combiner != combiner || reduce->axes.empty() ||
      long_axis_count({value.shape().begin() + reduce->axes[0], value.shape().end()}) > 0) {
    return {};
  }
  return value.node->inputs[0];
}

Value as_rows(const Rewriter& rewriter, Value x, Value reduction) {
  const int first = reduction.node->as<op::Reduce>()->axes[0];
  Shape shape(x.shape().begin(), x.shape().begin() + first);
  shape.push_back(product(std::span(x.shape()).subspan(first)));
  return rewriter.reshape(x, std::move(shape));
}

}  // namespace kiln
