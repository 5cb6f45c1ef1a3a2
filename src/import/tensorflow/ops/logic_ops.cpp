// Comparisons, selection, and operations on truth values and bits.

#include <algorithm>
#include <cmath>

#include "compose/ops/complex.h"
#include "compose/ops/indexing.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

template <BinaryKind Kind>
Value bitwise(Builder& b, const SourceNode& node) {
  return b.binary(Kind, node.input(0), node.input(1));
}

Value invert(Builder& b, const SourceNode& node) {
  return b.unary(UnaryKind::Not, node.input(0));
}

Value population_count(Builder& b, const SourceNode& node) {
  return b.cast(b.unary(UnaryKind::CountOnes, node.input(0)), DType::UInt8);
}

/// Compares input `First` with the other one.
template <CompareKind Kind, int First>
Value order(Builder& b, const SourceNode& node) {
  return b.compare(Kind, node.input(First), node.input(1 - First));
}

bool can_broadcast(Value x, Value y) {
  for (int axis = -std::min(x.rank(), y.rank()); axis < 0; ++axis) {
    const Dim& left = x.dim(axis);
    const Dim& right = y.dim(axis);
    if (left.is_constant() && right.is_constant() && left != right && left != 1 && right != 1) {
      return false;
    }
  }
  return true;
}

/// Where open extents do not broadcast the answer is a scalar, but a result has only one rank.
void assume_broadcast(Builder& b, Value x, Value y) {
  for (int axis = -std::min(x.rank(), y.rank()); axis < 0; ++axis) {
    if (x.dim(axis) == y.dim(axis) || x.dim(axis) == 1 || y.dim(axis) == 1) {
      continue;
    }
    const Value left = b.from_dim(x.dim(axis), DType::Int64);
    const Value right = b.from_dim(y.dim(axis), DType::Int64);
    const Value one = b.integer(DType::Int64, 1);
    b.assume_all(
        b.logical_or(b.equal(left, right), b.logical_or(b.equal(left, one), b.equal(right, one))),
        fmt::format("the shapes {} and {} do not broadcast, and incompatible_shape_error=False "
                    "would change the result's rank; fix the shapes of the inputs with --shape",
                    shape_string(x.shape()), shape_string(y.shape())));
  }
}

template <CompareKind Kind>
Value equality(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const Value y = node.input(1);
  if (!node.flag("incompatible_shape_error", true)) {
    if (!can_broadcast(x, y)) {
      return b.scalar(DType::Bool, Kind == CompareKind::Equal ? 0 : 1);
    }
    assume_broadcast(b, x, y);
  }
  if (!is_complex(x)) {
    return b.compare(Kind, x, y);
  }
  const Value parts = b.compare(Kind, b.bitcast(x, DType::Float32), b.bitcast(y, DType::Float32));
  return b.reduce(Kind == CompareKind::Equal ? Combiner::Min : Combiner::Max, parts, {-1}, false);
}

Value approximate_equal(Builder& b, const SourceNode& node) {
  const Value distance = b.unary(UnaryKind::Abs, b.sub(node.input(0), node.input(1)));
  return b.less_equal(distance, b.scalar_like(distance, node.real("tolerance", 1e-5F)));
}

Value is_nan(Builder& b, const SourceNode& node) {
  return b.not_equal(node.input(0), node.input(0));
}

/// Compares the magnitude with infinity.
template <CompareKind Kind>
Value magnitude_test(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  return b.compare(Kind, b.unary(UnaryKind::Abs, x), b.scalar_like(x, INFINITY));
}

Value check_numerics(Builder& b, const SourceNode& node) {
  b.assert_all(
      magnitude_test<CompareKind::Less>(b, node),
      fmt::format("'{}' found NaN or infinity: {}", node.name(), node.text("message", "")));
  return node.input(0);
}

/// The condition is a scalar, a vector that picks whole rows, or of the operands' shape.
Value select(Builder& b, const SourceNode& node) {
  Value condition = node.input(0);
  const Value x = node.input(1);
  if (condition.rank() == 1 && x.rank() > 1) {
    Shape column(x.rank(), 1);
    column[0] = x.dim(0);
    condition = b.reshape(condition, column);
  } else if (condition.rank() != 0) {
    condition = b.require_shape(condition, x.shape(), "the condition");
  }
  return choose(b, condition, x, b.require_shape(node.input(2), x.shape(), "the second choice"));
}

Value select_v2(Builder& b, const SourceNode& node) {
  return choose(b, node.input(0), node.input(1), node.input(2));
}

}  // namespace

OpRows logic_ops() {
  return {
      {"ApproximateEqual", approximate_equal},
      {"BitwiseAnd", bitwise<BinaryKind::And>},
      {"BitwiseOr", bitwise<BinaryKind::Or>},
      {"BitwiseXor", bitwise<BinaryKind::Xor>},
      {"CheckNumerics", check_numerics},
      {"CheckNumericsV2", check_numerics},
      {"Equal", equality<CompareKind::Equal>},
      {"Greater", order<CompareKind::Less, 1>},
      {"GreaterEqual", order<CompareKind::LessEqual, 1>},
      {"Invert", invert},
      {"IsFinite", magnitude_test<CompareKind::Less>},
      {"IsInf", magnitude_test<CompareKind::Equal>},
      {"IsNan", is_nan},
      {"LeftShift", bitwise<BinaryKind::ShiftLeft>},
      {"Less", order<CompareKind::Less, 0>},
      {"LessEqual", order<CompareKind::LessEqual, 0>},
      {"LogicalAnd", bitwise<BinaryKind::And>},
      {"LogicalNot", invert},
      {"LogicalOr", bitwise<BinaryKind::Or>},
      {"NotEqual", equality<CompareKind::NotEqual>},
      {"PopulationCount", population_count},
      {"RightShift", bitwise<BinaryKind::ShiftRight>},
      {"Select", select},
      {"SelectV2", select_v2},
  };
}

}  // namespace kiln::tf
