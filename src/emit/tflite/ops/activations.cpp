#include "emit/tflite/ops/activations.h"

#include <cmath>
#include <numbers>

namespace kiln::emit_tflite {
namespace {

using Match = std::optional<WholeActivation>;

/// The value of a constant scalar.
std::optional<double> number(Value value) {
  const Array* array = value.constant();
  return array != nullptr && array->rank() == 0 ? std::optional(array->double_at(0)) : std::nullopt;
}

/// Whether they are equal but for the rounding of a few float32 ops.
bool is_near(std::optional<double> actual, double expected) {
  return actual && std::abs(*actual - expected) <= 5e-7 * std::abs(expected);
}

bool is_binary(Value value, BinaryKind kind) {
  const auto* binary = value ? value.node->as<op::Binary>() : nullptr;
  return binary != nullptr && binary->kind == kind;
}

/// x, if `value` is the function `kind` of x.
Value argument_of(Value value, UnaryKind kind) {
  const auto* unary = value ? value.node->as<op::Unary>() : nullptr;
  return unary != nullptr && unary->kind == kind ? value.node->inputs[0] : Value{};
}

/// x, if `value` is the commutative function `kind` of x and `constant`.
Value other_operand(Value value, BinaryKind kind, double constant) {
  for (int side = 0; side < 2 && is_binary(value, kind); ++side) {
    if (is_near(number(value.node->inputs[side]), constant)) {
      return value.node->inputs[1 - side];
    }
  }
  return {};
}

/// x, if `value` is x limited to this range.
Value clamped(Value value, double lower, double upper) {
  const Value x =
      other_operand(other_operand(value, BinaryKind::Min, upper), BinaryKind::Max, lower);
  return x ? x
           : other_operand(other_operand(value, BinaryKind::Max, lower), BinaryKind::Min, upper);
}

/// A number times some values.
struct Product {
  double coefficient = 1;
  Values factors;

  /// Takes `value` apart, but not `whole` where it comes to that.
  static Product of(Value value, Value whole) {
    constexpr int kDeepest = 4;
    Product product;
    product.multiply_by(value, whole, kDeepest);
    return product;
  }

  void multiply_by(Value value, Value whole, int depth) {
    const Values& operands = value.node->inputs;
    const bool splits = depth > 0 && value != whole;
    if (const auto scale = number(value)) {
      coefficient *= *scale;
    } else if (splits && is_binary(value, BinaryKind::Mul)) {
      multiply_by(operands[0], whole, depth - 1);
      multiply_by(operands[1], whole, depth - 1);
    } else if (splits && is_binary(value, BinaryKind::Div) && number(operands[1])) {
      coefficient /= number(operands[1]).value_or(1);
      multiply_by(operands[0], whole, depth - 1);
    } else if (splits && argument_of(value, UnaryKind::Neg)) {
      coefficient = -coefficient;
      multiply_by(operands[0], whole, depth - 1);
    } else {
      factors.push_back(value);
    }
  }
};

/// c, if `value` is c * x.
std::optional<double> multiple_of(Value value, Value x) {
  if (!value) {
    return std::nullopt;
  }
  const Product product = Product::of(value, x);
  return product.factors == Values{x} ? std::optional(product.coefficient) : std::nullopt;
}

/// A function of the form c * x * gate(x).
Match gated(Value value) {
  const Product product = Product::of(value, {});
  for (size_t side = 0; side < 2 && product.factors.size() == 2; ++side) {
    const Value x = product.factors[side];
    const Value gate = product.factors[1 - side];
    if (is_near(product.coefficient, 1.0 / 6) &&
        other_operand(clamped(gate, 0, 6), BinaryKind::Add, 3) == x) {
      return {{Builtin::HARD_SWISH, x}};
    }
    const Value of_erf = argument_of(other_operand(gate, BinaryKind::Add, 1), UnaryKind::Erf);
    const Value of_erfc = argument_of(gate, UnaryKind::Erfc);
    if (is_near(product.coefficient, 0.5) &&
        (is_near(multiple_of(of_erf, x), 1 / std::numbers::sqrt2) ||
         is_near(multiple_of(of_erfc, x), -1 / std::numbers::sqrt2))) {
      return {{Builtin::GELU, x}};
    }
  }
  return std::nullopt;
}

Match leaky_relu(Value x, double alpha) {
  return {{Builtin::LEAKY_RELU, x, {.alpha = static_cast<float>(alpha)}}};
}

/// A function that is x where x is positive.
Match rectified(Value value) {
  const Values& operands = value.node->inputs;
  for (int side = 0; side < 2 && is_binary(value, BinaryKind::Max); ++side) {
    const auto alpha = multiple_of(operands[1 - side], operands[side]);
    if (alpha && *alpha > 0 && *alpha < 1) {
      return leaky_relu(operands[side], *alpha);
    }
  }
  const auto* test = value.node->is<op::Select>() ? operands[0].node->as<op::Compare>() : nullptr;
  if (test == nullptr || test->kind != CompareKind::Less) {
    return std::nullopt;
  }
  const Values& tested = operands[0].node->inputs;
  const int zero_side = number(tested[0]) == 0.0 ? 0 : 1;
  const Value x = tested[1 - zero_side];
  const Value if_negative = operands[2 - zero_side];
  if (number(tested[zero_side]) != 0.0 || operands[1 + zero_side] != x) {
    return std::nullopt;
  }
  if (argument_of(if_negative, UnaryKind::Expm1) == x) {
    return {{Builtin::ELU, x}};
  }
  for (int side = 0; side < 2 && is_binary(if_negative, BinaryKind::Mul); ++side) {
    const Value slopes = if_negative.node->inputs[side];
    if (if_negative.node->inputs[1 - side] == x && slopes.constant() != nullptr &&
        slopes.constant()->size() > 1 && value.shape() == x.shape() && x.rank() <= 4) {
      return {{Builtin::PRELU, x, {}, slopes}};
    }
  }
  // XNNPACK takes only slopes that are normal numbers.
  const auto alpha = multiple_of(if_negative, x);
  return alpha && std::isnormal(static_cast<float>(*alpha)) ? leaky_relu(x, *alpha) : std::nullopt;
}

/// `value` as factor * x + addend, for the x furthest back.
struct Line {
  Value x;
  double factor = 1;
  double addend = 0;

  static Line of(Value value) {
    Line line{value};
    while (line.x.node->is<op::Binary>()) {
      const Values& operands = line.x.node->inputs;
      const bool is_product = is_binary(line.x, BinaryKind::Mul);
      const bool is_difference = is_binary(line.x, BinaryKind::Sub);
      const int side = is_difference || number(operands[1]) ? 1 : 0;
      const std::optional<double> constant = number(operands[side]);
      if (!constant || !(is_product || is_difference || is_binary(line.x, BinaryKind::Add))) {
        break;
      }
      line.addend += is_product ? 0 : line.factor * (is_difference ? -*constant : *constant);
      line.factor *= is_product ? *constant : 1;
      line.x = operands[1 - side];
    }
    return line;
  }
};

/// The bound, if `value` is the function `kind` of a constant and something, which it then becomes.
std::optional<double> take_bound(Value& value, BinaryKind kind) {
  for (int side = 0; side < 2 && is_binary(value, kind); ++side) {
    if (const std::optional<double> bound = number(value.node->inputs[side])) {
      value = value.node->inputs[1 - side];
      return bound;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<WholeActivation> recognize_fake_quant(const Node& node) {
  if (!node.is<op::Binary>() || node.types[0].dtype != DType::Float32) {
    return std::nullopt;
  }
  const Line outer = Line::of(node.result());
  const Value level = argument_of(outer.x, UnaryKind::Floor);
  if (!level || outer.addend != 0) {
    return std::nullopt;
  }
  auto [x, steps_per_unit, addend] = Line::of(level);
  const std::optional<double> lowest = take_bound(x, BinaryKind::Max);
  const std::optional<double> highest = take_bound(x, BinaryKind::Min);
  const auto is_about = [](double steps, double wanted) { return std::abs(steps - wanted) < 1e-3; };
  if (!lowest || !highest || *lowest > 0 || *highest < 0 || !is_about(addend, 0.5) ||
      !is_about((*highest - *lowest) * steps_per_unit, UINT8_MAX) ||
      !is_about(*lowest * steps_per_unit, std::round(*lowest * steps_per_unit)) ||
      !is_about(UINT8_MAX * steps_per_unit * outer.factor, UINT8_MAX)) {
    return std::nullopt;
  }
  return {{Builtin::FAKE_QUANT,
           x,
           {.lowest = static_cast<float>(*lowest), .highest = static_cast<float>(*highest)}}};
}

std::optional<WholeActivation> recognize_activation(const Node& node) {
  if (!is_elementwise(node) || node.types[0].dtype != DType::Float32) {
    return std::nullopt;
  }
  const Value value = node.result();
  if (const Value x = clamped(value, 0, 6)) {
    return {{Builtin::RELU6, x}};
  }
  if (const Value x = clamped(value, -1, 1)) {
    return {{Builtin::RELU_N1_TO_1, x}};
  }
  if (const Value x = other_operand(value, BinaryKind::Max, 0)) {
    return {{Builtin::RELU, x}};
  }
  const Match match = gated(value);
  return match ? match : rectified(value);
}

}  // namespace kiln::emit_tflite
