#include "kernels/arithmetic.h"

#include <cmath>
#include <cstring>

#include "graph/printer.h"
#include "loops/math.h"
#include "support/error.h"

namespace kiln::kernels {
namespace {

using loops::Opcode;

int bits_of(Expr x) {
  return 8 * size_of(x.dtype());
}

Expr to_computed(Expr x, DType dtype) {
  if (dtype == DType::Float16) {
    return from_float16(x);
  }
  return dtype == DType::BFloat16 ? from_bfloat16(x) : x;
}

Expr to_stored(Expr x, DType dtype) {
  if (dtype == DType::Float16) {
    return to_float16(x);
  }
  return dtype == DType::BFloat16 ? to_bfloat16(x) : x;
}

Expr unary(const Node& node, Expr x) {
  switch (node.as<op::Unary>()->kind) {
    case UnaryKind::Abs:
      return abs(x);
    case UnaryKind::Neg:
      return -x;
    case UnaryKind::Not:
      return x ^ -1;
    case UnaryKind::CountLeadingZeros:
      return apply(Opcode::CountLeadingZeros, x);
    case UnaryKind::CountOnes:
      return apply(Opcode::CountOnes, x);
    case UnaryKind::Floor:
      return apply(Opcode::Floor, x);
    case UnaryKind::Ceil:
      return apply(Opcode::Ceil, x);
    case UnaryKind::Trunc:
      return apply(Opcode::Trunc, x);
    case UnaryKind::RoundEven:
      return apply(Opcode::RoundEven, x);
    case UnaryKind::RoundAway:
      return round_away(x);
    case UnaryKind::Sqrt:
      return apply(Opcode::Sqrt, x);
    case UnaryKind::Rsqrt:
      return 1 / apply(Opcode::Sqrt, x);
    case UnaryKind::Exp:
      return exp(x);
    case UnaryKind::Expm1:
      return expm1(x);
    case UnaryKind::Log:
      return log(x);
    case UnaryKind::Log1p:
      return log1p(x);
    case UnaryKind::Tanh:
      return tanh(x);
    case UnaryKind::Sigmoid:
      return sigmoid(x);
    case UnaryKind::Erf:
      return erf(x);
    case UnaryKind::Erfc:
      return erfc(x);
    case UnaryKind::Sin:
      return sin(x);
    case UnaryKind::Cos:
      return cos(x);
    case UnaryKind::Tan:
      return tan(x);
    case UnaryKind::Asin:
      return asin(x);
    case UnaryKind::Acos:
      return acos(x);
    case UnaryKind::Atan:
      return atan(x);
    case UnaryKind::Atanh:
      return atanh(x);
    default:
      // The rest have the names of their functions in C.
      return loops::call_libm(op_name(node.op), {x});
  }
}

/// Whether a truncated division with remainder `rest` lies above the floored one.
Expr was_rounded_up(Expr rest, Expr divisor) {
  return not_equal(rest, 0) & ((rest < 0) ^ (divisor < 0));
}

Expr float_binary(BinaryKind kind, Expr a, Expr b) {
  switch (kind) {
    case BinaryKind::Div:
      return a / b;
    case BinaryKind::FloorDiv:
      return apply(Opcode::Floor, a / b);
    case BinaryKind::Rem:
      return loops::call_libm("fmod", {a, b});
    case BinaryKind::FloorMod: {
      const Expr rest = loops::call_libm("fmod", {a, b});
      return select(was_rounded_up(rest, b), rest + b, rest);
    }
    case BinaryKind::Atan2:
      return atan2(a, b);
    default:
      return loops::call_libm("pow", {a, b});
  }
}

Expr integer_power(Expr base, Expr exponent) {
  loops::Builder& b = *base.builder;
  const loops::Variable result = b.variable(b.make(base.type(), 1));
  const loops::Variable square = b.variable(base);
  const loops::Variable rest = b.variable(exponent);
  b.loop(bits_of(base), [&](Expr) {
    result.set(select(equal(rest.get() & 1, 1), result.get() * square.get(), result.get()));
    square.set(square.get() * square.get());
    rest.set(rest.get() >> 1);
  });
  return select(exponent < 0, 0, result.get());
}

/// What is known about the second operand of a Binary, from a look at a constant one.
struct Range {
  double lowest = -HUGE_VAL;
  double highest = HUGE_VAL;
  bool may_be_nan = true;
};

Range range_of(Value value) {
  constexpr int64_t kMostScanned = 1 << 14;
  const Array* array = value.constant();
  if (array == nullptr || array->size() > kMostScanned) {
    return {};
  }
  Range range{HUGE_VAL, -HUGE_VAL, false};
  for (int64_t i = 0; i < array->size(); ++i) {
    const double element = array->double_at(i);
    range = {std::min(range.lowest, element), std::max(range.highest, element),
             range.may_be_nan || std::isnan(element)};
  }
  return range;
}

Expr shift_count(const Node& node, Expr count) {
  const Range range = range_of(node.inputs[1]);
  return range.lowest >= 0 && range.highest < bits_of(count) ? count
                                                             : clamp(count, 0, bits_of(count) - 1);
}

Expr integer_binary(const Node& node, BinaryKind kind, Expr a, Expr b) {
  switch (kind) {
    case BinaryKind::Pow:
      return integer_power(a, b);
    case BinaryKind::And:
      return a & b;
    case BinaryKind::Or:
      return a | b;
    case BinaryKind::Xor:
      return a ^ b;
    case BinaryKind::ShiftLeft:
      return a << shift_count(node, b);
    case BinaryKind::ShiftRight:
      return a >> shift_count(node, b);
    case BinaryKind::RoundingMulHigh: {
      // Only the lowest value squared overflows, and then wraps to the lowest value.
      const int64_t lowest = -(int64_t{1} << (bits_of(a) - 1));
      const Expr product = apply(Opcode::MulHigh, a, b);
      return range_of(node.inputs[1]).lowest > static_cast<double>(lowest)
                 ? product
                 : select(equal(product, lowest), -(lowest + 1), product);
    }
    case BinaryKind::RoundingShiftRight: {
      // Rounding the magnitude, as an unsigned number so that adding the half cannot overflow.
      const DType bits = a.dtype() == DType::Int16 ? DType::UInt16 : DType::UInt32;
      const Expr count = bitcast(shift_count(node, b), bits);
      const Expr half = (1 << count) >> 1;
      const Expr magnitude = bitcast((bitcast(abs(a), bits) + half) >> count, a.dtype());
      return select(a < 0, -magnitude, magnitude);
    }
    default:
      return divide_integers(kind, a, b);
  }
}

Expr binary(const Node& node, Expr a, Expr b) {
  const BinaryKind kind = node.as<op::Binary>()->kind;
  switch (kind) {
    case BinaryKind::Add:
      return a + b;
    case BinaryKind::Sub:
      return a - b;
    case BinaryKind::Mul:
      return a * b;
    case BinaryKind::Min:
    case BinaryKind::Max: {
      // One instruction keeps a NaN in its second operand, which is enough beside a constant.
      const Opcode opcode = kind == BinaryKind::Min ? Opcode::Min : Opcode::Max;
      if (!range_of(node.inputs[1]).may_be_nan) {
        return apply(opcode, b, a);
      }
      if (!range_of(node.inputs[0]).may_be_nan) {
        return apply(opcode, a, b);
      }
      return combine(kind == BinaryKind::Min ? Combiner::Min : Combiner::Max, a, b);
    }
    default:
      return is_float(a.dtype()) ? float_binary(kind, a, b) : integer_binary(node, kind, a, b);
  }
}

Expr compare(CompareKind kind, Expr a, Expr b) {
  switch (kind) {
    case CompareKind::Equal:
      return equal(a, b);
    case CompareKind::NotEqual:
      return not_equal(a, b);
    case CompareKind::Less:
      return a < b;
    default:
      return a <= b;
  }
}

/// The range of a value that was clamped, and perhaps then rounded, converted or moved by
/// constants.
Range clamped_range(Value value, int depth = 8) {
  const Node& node = *value.node;
  const auto* binary = node.as<op::Binary>();
  const auto* unary = node.as<op::Unary>();
  if (depth == 0 || !is_elementwise(node) || storage_type(value.dtype()) != value.dtype()) {
    return {};
  }
  const Range x = clamped_range(node.inputs[0], depth - 1);
  const Range y = binary != nullptr ? range_of(node.inputs[1]) : Range{};
  constexpr double kFarFromOverflow = 1 << 20;
  const bool is_small = x.lowest > -kFarFromOverflow && x.highest < kFarFromOverflow;
  if (binary != nullptr && binary->kind == BinaryKind::Max) {
    return {std::max(x.lowest, y.lowest), std::max(x.highest, y.highest)};
  }
  if (binary != nullptr && binary->kind == BinaryKind::Min) {
    return {std::min(x.lowest, y.lowest), std::min(x.highest, y.highest)};
  }
  if (!is_small || value.dtype() != (unary != nullptr ? DType::Float32 : DType::Int32)) {
    return {};
  }
  if (binary != nullptr && binary->kind == BinaryKind::Add) {
    return {x.lowest + y.lowest, x.highest + y.highest};
  }
  const bool rounds =
      node.is<op::Cast>() || (unary != nullptr && unary->kind == UnaryKind::RoundEven);
  return rounds ? Range{std::floor(x.lowest), std::ceil(x.highest)} : Range{};
}

/// The Int32 that the byte `x` was just cut from, if it is known to have fitted. Else `x`.
Expr before_narrowing(Value value, Expr x) {
  const loops::Instruction& instruction = x.builder->instruction(x);
  if (instruction.opcode != Opcode::Convert || !value.node->is<op::Cast>() ||
      value.node->inputs[0].dtype() != DType::Int32 || !is_integer(x.dtype()) || bits_of(x) != 8) {
    return x;
  }
  const Range range = clamped_range(value.node->inputs[0]);
  const double lowest = x.dtype() == DType::Int8 ? -128 : 0;
  const Expr source{x.builder, instruction.operands[0]};
  return range.lowest >= lowest && range.highest <= lowest + 255 && source.dtype() == DType::Int32
             ? source
             : x;
}

Expr cast(Expr x, DType dtype) {
  if (is_float(x.dtype()) && is_integer(dtype) && dtype != DType::UInt64) {
    x = convert(x, dtype == DType::UInt32 || dtype == DType::Int64 ? DType::Int64 : DType::Int32);
  }
  return convert(x, is_float(dtype) && size_of(dtype) == 2 ? DType::Float32 : dtype);
}

}  // namespace

Expr divide_integers(BinaryKind kind, Expr a, Expr b) {
  // Two divisions would trap: by zero, and of the lowest value by -1.
  const bool is_signed = is_signed_integer(a.dtype());
  const Expr is_zero = equal(b, 0);
  const Expr is_special = is_signed ? is_zero | equal(b, -1) : is_zero;
  const Expr divisor = select(is_special, 1, b);
  const Expr rest = a % divisor;
  if (kind == BinaryKind::Rem || kind == BinaryKind::FloorMod) {
    return kind == BinaryKind::Rem ? rest : select(was_rounded_up(rest, b), rest + b, rest);
  }
  const Expr truncated = select(is_special, a * b, a / divisor);
  return kind == BinaryKind::Div ? truncated
                                 : select(was_rounded_up(rest, b), truncated - 1, truncated);
}

Expr apply_elementwise(const Node& node, Exprs operands) {
  if (node.is<op::Select>()) {
    return select(operands[0], operands[1], operands[2]);
  }
  for (Expr& operand : operands) {
    operand = to_computed(operand, node.inputs[0].dtype());
  }
  if (const auto* comparison = node.as<op::Compare>()) {
    return compare(comparison->kind, operands[0], operands[1]);
  }
  const DType dtype = node.types[0].dtype;
  if (node.is<op::Cast>()) {
    return to_stored(cast(before_narrowing(node.inputs[0], operands[0]), dtype), dtype);
  }
  return to_stored(
      node.is<op::Unary>() ? unary(node, operands[0]) : binary(node, operands[0], operands[1]),
      dtype);
}

int elementwise_cost(const Node& node) {
  constexpr int kExpanded = 16;
  const DType dtype = node.inputs[0].dtype();
  if (const auto* unary = node.as<op::Unary>(); unary != nullptr && unary->kind >= UnaryKind::Exp) {
    const UnaryKind kind = unary->kind;
    const bool is_expanded =
        dtype == DType::Float64
            ? kind == UnaryKind::Exp || kind == UnaryKind::Log || kind == UnaryKind::Sigmoid
            : kind < UnaryKind::Sinh;
    return is_expanded ? kExpanded : kCallCost;
  }
  if (const auto* binary = node.as<op::Binary>()) {
    const BinaryKind kind = binary->kind;
    const bool divides = kind == BinaryKind::Div || kind == BinaryKind::FloorDiv;
    if ((divides && !is_float(dtype)) || kind == BinaryKind::Rem || kind == BinaryKind::FloorMod ||
        kind == BinaryKind::Pow || (kind == BinaryKind::Atan2 && dtype == DType::Float64)) {
      return kCallCost;
    }
    if (kind >= BinaryKind::RoundingMulHigh || kind == BinaryKind::Atan2) {
      return kExpanded / 2;
    }
  }
  return node.is<op::Lookup>() || storage_type(dtype) != dtype ? kExpanded : 1;
}

Expr combine(Combiner combiner, Expr total, Expr value) {
  switch (combiner) {
    case Combiner::Sum:
      return total + value;
    case Combiner::Product:
      return total * value;
    case Combiner::Min:
    case Combiner::Max: {
      const Expr chosen = combiner == Combiner::Min ? minimum(total, value) : maximum(total, value);
      return is_float(total.dtype()) ? select(is_nan(total), total, chosen) : chosen;
    }
    case Combiner::Replace:
      return value;
    default:
      internal_error("a mean is a sum by now");
  }
}

Expr make_constant(loops::Builder& b, const Array& array, int lanes) {
  const loops::Type type{storage_type(array.dtype()), lanes};
  if (is_float(type.dtype)) {
    return b.make(type, array.double_at(0));
  }
  if (type.dtype == array.dtype()) {
    return b.make(type, array.integer_at(0));
  }
  uint64_t bits = 0;
  std::memcpy(&bits, array.data(), size_of(array.dtype()));
  return b.make(type, bits);
}

}  // namespace kiln::kernels
