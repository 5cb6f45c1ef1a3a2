#include "kernels/narrowing.h"

#include <algorithm>
#include <cmath>

#include "support/integers.h"

namespace kiln::kernels {
namespace {

using loops::Expr;
using Term = plan::Expression::Term;

Bounds range_of(DType dtype) {
  const int64_t count = int64_t{1} << (8 * size_of(dtype));
  return is_signed_integer(dtype) ? Bounds{-count / 2, (count / 2) - 1} : Bounds{0, count - 1};
}

bool is_binary(const Node& node, BinaryKind kind) {
  return node.is<op::Binary>() && node.as<op::Binary>()->kind == kind;
}

/// A bound on the magnitude of a float that is made of integers and constants, and so is no NaN.
double largest_magnitude(Value value, int depth = 6) {
  const Node& node = *value.node;
  if (const Array* constant = value.constant()) {
    double largest = 0;
    for (int64_t i = 0; i < constant->size(); ++i) {
      largest = std::isnan(constant->double_at(i))
                    ? HUGE_VAL
                    : std::max(largest, std::abs(constant->double_at(i)));
    }
    return largest;
  }
  if (depth == 0 || node.inputs.empty()) {
    return HUGE_VAL;
  }
  const DType operand = node.inputs[0].dtype();
  if (node.is<op::Cast>() && is_integer(operand) && size_of(operand) <= 4) {
    return static_cast<double>(std::max(-range_of(operand).lower, range_of(operand).upper));
  }
  if (node.is<op::Conv>() && is_integer(operand)) {
    return 0x1p24;  // Legalising sums integers in floats only where that is exact.
  }
  const bool is_product = is_binary(node, BinaryKind::Mul);
  if (!is_product && !is_binary(node, BinaryKind::Add) && !is_binary(node, BinaryKind::Sub)) {
    return HUGE_VAL;
  }
  const double a = largest_magnitude(node.inputs[0], depth - 1);
  const double b = largest_magnitude(node.inputs[1], depth - 1);
  const double result = is_product ? a * b : a + b;
  return result < 0x1p100 ? result : HUGE_VAL;
}

class Finder {
 public:
  explicit Finder(const plan::Expression& expression) : terms_(expression.terms) {}

  /// The term as a clamp that has been moved and converted, if it is one.
  std::optional<Narrowing> describe(int number) const {
    const Term& term = terms_[number];
    if (term.kind != Term::Kind::Apply) {
      return std::nullopt;
    }
    if (is_binary(*term.node, BinaryKind::Min)) {
      return describe_clamp(term);
    }
    const std::optional<int64_t> addend = whole_operand(term);
    const bool adds = addend && is_binary(*term.node, BinaryKind::Add);
    const bool subtracts = addend && is_binary(*term.node, BinaryKind::Sub);
    if (!is_integer(term.dtype) || size_of(term.dtype) > 4 ||
        !(adds || subtracts || term.node->is<op::Cast>())) {
      return std::nullopt;
    }
    std::optional<Narrowing> found = describe_operand(term);
    if (found) {
      found->offset += (adds ? *addend : 0) - (subtracts ? *addend : 0);
      // Values that wrap around together have only moved.
      const auto [least, most] = range_of(term.dtype);
      const int64_t count = most - least + 1;
      if (size_of(found->dtype) < size_of(term.dtype) && !fits(*found)) {
        return std::nullopt;
      }
      found->offset -= floor_div(found->lowest + found->offset - least, count) * count;
      found->dtype = term.dtype;
    }
    return found;
  }

  static bool fits(const Narrowing& narrowing) {
    return narrowing.highest + narrowing.offset <= range_of(narrowing.dtype).upper;
  }

 private:
  /// A float must be rounded on its way to an integer.
  std::optional<Narrowing> describe_operand(const Term& term) const {
    const Term& operand = terms_[term.operands[0]];
    if (is_integer(operand.dtype)) {
      return describe(term.operands[0]);
    }
    const auto* unary = operand.kind == Term::Kind::Apply ? operand.node->as<op::Unary>() : nullptr;
    const bool rounds = unary != nullptr && unary->kind == UnaryKind::RoundEven;
    return rounds && term.dtype == DType::Int32 ? describe(operand.operands[0]) : std::nullopt;
  }

  std::optional<Narrowing> describe_clamp(const Term& upper) const {
    const Term& lower = terms_[upper.operands[0]];
    if (lower.kind != Term::Kind::Apply || !is_binary(*lower.node, BinaryKind::Max)) {
      return std::nullopt;
    }
    const std::optional<int64_t> lowest = whole_operand(lower);
    const std::optional<int64_t> highest = whole_operand(upper);
    // With room for roundings, and for a zero point.
    const bool is_safe = upper.dtype == DType::Float32
                             ? largest_magnitude(lower.node->inputs[0]) < 0.99 * 0x1p31
                             : upper.dtype == DType::Int32;
    if (!lowest || !highest || *lowest > *highest || !is_safe) {
      return std::nullopt;
    }
    return Narrowing{lower.operands[0], *lowest, *highest, 0, DType::Int32};
  }

  /// The second operand, if that is a scalar and a whole number of 16 bits.
  std::optional<int64_t> whole_operand(const Term& term) const {
    if (term.operands.size() != 2 || terms_[term.operands[1]].kind != Term::Kind::Scalar) {
      return std::nullopt;
    }
    const double value = terms_[term.operands[1]].node->as<op::Constant>()->value.double_at(0);
    const bool is_whole = value == std::floor(value) && value >= INT16_MIN && value <= INT16_MAX;
    return is_whole ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
  }

  const std::vector<Term>& terms_;
};

Expr saturate(Expr x, DType dtype) {
  return convert(clamp(x, range_of(dtype).lower, range_of(dtype).upper), dtype);
}

}  // namespace

Expr Narrowing::apply(Expr x) const {
  x = is_float(x.dtype()) ? convert(loops::apply(loops::Opcode::RoundEven, x), DType::Int32) : x;
  if (size_of(dtype) == 1 && x.lanes() > 1 && std::abs(offset) <= 1 << 14) {
    const Expr bytes = x.builder->append(loops::Opcode::Narrow, x.type().with(dtype), {x}, offset);
    return clamp(bytes, lowest + offset, highest + offset);
  }
  if (offset == 0) {
    return clamp(saturate(x, dtype), lowest, highest);
  }
  return convert(clamp(saturate(x, DType::Int16), lowest, highest) + offset, dtype);
}

std::optional<Narrowing> find_narrowing(const plan::Expression& expression, int term) {
  const DType dtype = expression.terms[term].dtype;
  if (!is_integer(dtype) || size_of(dtype) > 2) {
    return std::nullopt;
  }
  const auto found = Finder(expression).describe(term);
  return found && Finder::fits(*found) ? found : std::nullopt;
}

}  // namespace kiln::kernels
