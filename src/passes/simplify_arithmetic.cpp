#include "passes/simplify_arithmetic.h"

#include <algorithm>
#include <limits>

#include "passes/match.h"

namespace kiln {
namespace {

/// A smaller tensor that an elementwise op can broadcast to `x` by itself, or else `x`.
Value before_broadcast(Builder& b, Value x) {
  if (const Array* array = x.constant();
      array != nullptr && array->size() > 1 && uniform_value(x)) {
    return b.constant(Array::copy(array->dtype(), {}, array->data()));
  }
  if (!x.node->is<op::Broadcast>()) {
    return x;
  }
  const Value source = x.node->inputs[0];
  const auto is_decided = [](const Dim& from, const Dim& to) { return from == 1 || from == to; };
  return std::equal(source.shape().rbegin(), source.shape().rend(), x.shape().rbegin(), is_decided)
             ? source
             : x;
}

Value drop_broadcasts(Builder& b, const Node& node) {
  Values operands = node.inputs;
  for (size_t i = 0; i < aligned_operand_count(node); ++i) {
    operands[i] = before_broadcast(b, operands[i]);
  }
  if (operands == node.inputs) {
    return {};
  }
  const Value result = b.append(node.op, std::move(operands))[0];
  const Shape& shape = node.types[0].shape;
  return result.shape() == shape ? result : b.append(op::Broadcast{shape}, {result})[0];
}

/// pow(x, 0.5) or pow(x, -0.5), which unlike the roots take -0 as 0 and -infinity as infinity.
Value half_power(Builder& b, UnaryKind root, Value x) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Value is_lowest = b.equal(x, b.scalar_like(x, -kInfinity));
  return b.unary(UnaryKind::Abs,
                 b.unary(root, b.select(is_lowest, b.scalar_like(x, kInfinity), x)));
}

Value simplify_power(Builder& b, Value x, double exponent) {
  if (exponent == 1) {
    return x;
  }
  if (exponent == 2) {
    return b.mul(x, x);
  }
  // A second rounding to 16 bits would show.
  if (exponent == 3 && (is_integer(x.dtype()) || size_of(x.dtype()) > 2)) {
    return b.mul(b.mul(x, x), x);
  }
  if (exponent == 0.5 || exponent == -0.5) {
    return half_power(b, exponent > 0 ? UnaryKind::Sqrt : UnaryKind::Rsqrt, x);
  }
  return {};
}

/// min(x, c) / c as a product, if that too saturates at exactly 1. This is a hard sigmoid, which
/// TFLite's converter rewrites in the same way.
Value scale_by_limit(Builder& b, Value x, double limit) {
  const Values* limited = operands_of(x, BinaryKind::Min);
  if (x.dtype() != DType::Float32 || limited == nullptr || uniform_value((*limited)[1]) != limit ||
      limit < 1 || limit > 1e6) {
    return {};
  }
  const float reciprocal = 1 / static_cast<float>(limit);
  return reciprocal * static_cast<float>(limit) == 1 ? b.mul(x, reciprocal) : Value{};
}

/// `x` combined with a uniform constant, which is the right operand unless the op commutes.
Value simplify_with_constant(Builder& b, BinaryKind kind, Value x, double constant) {
  switch (kind) {
    case BinaryKind::Add:
    case BinaryKind::Sub:
      return constant == 0 ? x : Value{};
    case BinaryKind::Mul:
      return constant == 1 ? x : Value{};
    case BinaryKind::Div:
      return constant == 1 ? x : scale_by_limit(b, x, constant);
    case BinaryKind::Pow:
      return simplify_power(b, x, constant);
    default:
      return {};
  }
}

Value simplify_binary(Builder& b, const Node& node, BinaryKind kind) {
  const bool commutes = kind == BinaryKind::Add || kind == BinaryKind::Mul;
  for (int side = 0; side < (commutes ? 2 : 1); ++side) {
    const Value x = node.inputs[side];
    const std::optional<double> constant = uniform_value(node.inputs[1 - side]);
    if (constant && x.shape() == node.types[0].shape) {
      return simplify_with_constant(b, kind, x, *constant);
    }
  }
  return {};
}

/// The operand that a constant condition picks everywhere.
Value decided_choice(const Node& node) {
  const std::optional<double> condition =
      node.is<op::Select>() ? uniform_value(node.inputs[0]) : std::nullopt;
  const Value chosen = condition ? node.inputs[*condition != 0 ? 1 : 2] : Value{};
  return chosen && chosen.type() == node.types[0] ? chosen : Value{};
}

}  // namespace

bool simplify_arithmetic(Graph& graph) {
  return rewrite_values(graph, [](Rewriter& rewriter, const Node& node) {
    Builder& b = rewriter.builder();
    const auto* binary = node.as<op::Binary>();
    if (const Value result = binary != nullptr ? simplify_binary(b, node, binary->kind) : Value{}) {
      return result;
    }
    if (const Value chosen = decided_choice(node)) {
      return chosen;
    }
    return is_elementwise(node) ? drop_broadcasts(b, node) : Value{};
  });
}

}  // namespace kiln
