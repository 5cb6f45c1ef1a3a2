// Elementwise arithmetic.

#include <cmath>

#include "compose/ops/activations.h"
#include "compose/ops/complex.h"
#include "compose/ops/indexing.h"
#include "compose/text/strings.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

template <UnaryKind Kind>
Value unary(Builder& b, const SourceNode& node) {
  return b.unary(Kind, node.input(0));
}

template <BinaryKind Kind>
Value binary(Builder& b, const SourceNode& node) {
  if (Kind == BinaryKind::Add && node.input(0).dtype() == DType::String) {
    return concatenate_strings(b, node.inputs(0, 2), "");
  }
  return arithmetic(b, Kind, node.input(0), node.input(1));
}

Value negate(Builder& b, const SourceNode& node) {
  return map_parts(b, node.input(0), [&](Value x) { return b.unary(UnaryKind::Neg, x); });
}

Value round_to_even(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  return is_integer(x.dtype()) ? x : b.unary(UnaryKind::RoundEven, x);
}

Value square(Builder& b, const SourceNode& node) {
  return arithmetic(b, BinaryKind::Mul, node.input(0), node.input(0));
}

Value reciprocal(Builder& b, const SourceNode& node) {
  return arithmetic(b, BinaryKind::Div, b.scalar_like(node.input(0), 1), node.input(0));
}

Value exponential(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  return is_complex(x)
             ? from_polar(b, b.unary(UnaryKind::Exp, real_part(b, x)), imaginary_part(b, x))
             : b.unary(UnaryKind::Exp, x);
}

Value logarithm(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  return is_complex(x)
             ? make_complex(b, b.unary(UnaryKind::Log, complex_abs(b, x)), complex_angle(b, x))
             : b.unary(UnaryKind::Log, x);
}

Value square_root(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  return is_complex(x) ? from_polar(b, b.unary(UnaryKind::Sqrt, complex_abs(b, x)),
                                    b.mul(complex_angle(b, x), 0.5))
                       : b.unary(UnaryKind::Sqrt, x);
}

/// `result`, but zero wherever `guard` is.
Value zero_where_zero(Builder& b, Value guard, Value result) {
  return choose(b, b.cast(guard, DType::Bool), result, zero_of(b, result));
}

Value sign_of(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  if (!is_complex(x)) {
    return sign(b, x);
  }
  const Value radius = complex_abs(b, x);
  return zero_where_zero(b, radius,
                         map_parts(b, x, [&](Value part) { return b.div(part, radius); }));
}

Value add_n(Builder& b, const SourceNode& node) {
  Value sum = node.input(0);
  for (int i = 1; i < node.input_count(); ++i) {
    sum =
        arithmetic(b, BinaryKind::Add, sum, b.require_shape(node.input(i), sum.shape(), "a term"));
  }
  return sum;
}

Value truncate_div(Builder& b, const SourceNode& node) {
  const Value quotient = b.div(node.input(0), node.input(1));
  return is_float(quotient.dtype()) ? b.unary(UnaryKind::Trunc, quotient) : quotient;
}

Value power(Builder& b, const SourceNode& node) {
  if (is_signed_integer(node.input(1).dtype())) {
    assert_not_negative(b, node.input(1), "an integer is raised to a negative power");
  }
  return binary<BinaryKind::Pow>(b, node);
}

Value squared_difference(Builder& b, const SourceNode& node) {
  const Value difference = binary<BinaryKind::Sub>(b, node);
  return arithmetic(b, BinaryKind::Mul, conjugate(b, difference), difference);
}

template <BinaryKind Kind, int Guard>
Value guarded(Builder& b, const SourceNode& node) {
  return zero_where_zero(b, node.input(Guard), binary<Kind>(b, node));
}

template <UnaryKind Logarithm>
Value times_logarithm(Builder& b, const SourceNode& node) {
  return zero_where_zero(b, node.input(0), b.mul(node.input(0), b.unary(Logarithm, node.input(1))));
}

Value clip_by_value(Builder& b, const SourceNode& node) {
  return b.max(b.min(node.input(0), node.input(2)), node.input(1));
}

Value next_after(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const Value target = node.input(1);
  // Magnitudes are ordered as their bit patterns are.
  const DType integer = x.dtype() == DType::Float64 ? DType::Int64 : DType::Int32;
  const Value zero = b.scalar_like(x, 0);
  const Value rises = b.less(x, target);
  const Value is_negative = b.select(b.equal(x, zero), b.logical_not(rises), b.less(x, zero));
  const Value step =
      b.select(b.equal(rises, is_negative), b.integer(integer, -1), b.integer(integer, 1));
  const Value magnitude =
      b.bitcast(b.add(b.bitcast(b.unary(UnaryKind::Abs, x), integer), step), x.dtype());
  const Value moved = b.select(is_negative, b.unary(UnaryKind::Neg, magnitude), magnitude);
  const Value unmoved = b.select(b.equal(x, target), target, b.scalar_like(x, NAN));
  return b.select(b.logical_or(rises, b.less(target, x)), moved, unmoved);
}

Value cross(Builder& b, const SourceNode& node) {
  b.require_equal(node.input(0).dim(-1), 3, "the last extent of a cross product's operand and 3");
  const Value x = node.input(0);
  const Value y = b.require_shape(node.input(1), x.shape(), "the second operand");
  const Value next = b.from_dims({1, 2, 0}, DType::Int32);
  const Value previous = b.from_dims({2, 0, 1}, DType::Int32);
  return b.sub(b.mul(b.gather(x, next, -1), b.gather(y, previous, -1)),
               b.mul(b.gather(x, previous, -1), b.gather(y, next, -1)));
}

/// Clears the bits of a float's significand that `target` has no room for.
Value truncate_significand(Builder& b, Value x, DType target) {
  const auto significand_bits = [](DType dtype) {
    return dtype == DType::Float64   ? 52
           : dtype == DType::Float32 ? 23
           : dtype == DType::Float16 ? 10
                                     : 7;
  };
  if (size_of(target) >= size_of(x.dtype())) {
    return x;
  }
  const DType integer = x.dtype() == DType::Float64 ? DType::Int64 : DType::Int32;
  const int64_t unit = int64_t{1} << (significand_bits(x.dtype()) - significand_bits(target));
  const Value bits = b.binary(BinaryKind::And, b.bitcast(x, integer), b.integer(integer, -unit));
  return b.select(b.equal(x, x), b.bitcast(bits, x.dtype()), x);
}

Value cast(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const DType target = node.dtype("DstT");
  const bool truncates = node.flag("Truncate", false) && is_float(x.dtype()) && is_float(target);
  return b.cast(truncates ? truncate_significand(b, x, target) : x, target);
}

template <Value (*Function)(Builder&, Value)>
Value apply(Builder& b, const SourceNode& node) {
  return Function(b, node.input(0));
}

Value complex_from_parts(Builder& b, const SourceNode& node) {
  return make_complex(b, node.input(0), node.input(1));
}

}  // namespace

OpRows math_ops() {
  return {
      {"Abs", unary<UnaryKind::Abs>},
      {"AccumulateNV2", add_n},
      {"Acos", unary<UnaryKind::Acos>},
      {"Acosh", unary<UnaryKind::Acosh>},
      {"Add", binary<BinaryKind::Add>},
      {"AddN", add_n},
      {"AddV2", binary<BinaryKind::Add>},
      {"Angle", apply<complex_angle>},
      {"Asin", unary<UnaryKind::Asin>},
      {"Asinh", unary<UnaryKind::Asinh>},
      {"Atan", unary<UnaryKind::Atan>},
      {"Atan2", binary<BinaryKind::Atan2>},
      {"Atanh", unary<UnaryKind::Atanh>},
      {"Cast", cast},
      {"Ceil", unary<UnaryKind::Ceil>},
      {"ClipByValue", clip_by_value},
      {"Complex", complex_from_parts},
      {"ComplexAbs", apply<complex_abs>},
      {"Conj", apply<conjugate>},
      {"Cos", unary<UnaryKind::Cos>},
      {"Cosh", unary<UnaryKind::Cosh>},
      {"Cross", cross},
      {"Div", binary<BinaryKind::Div>},
      {"DivNoNan", guarded<BinaryKind::Div, 1>},
      {"Erf", unary<UnaryKind::Erf>},
      {"Erfc", unary<UnaryKind::Erfc>},
      {"Exp", exponential},
      {"Expm1", unary<UnaryKind::Expm1>},
      {"Floor", unary<UnaryKind::Floor>},
      {"FloorDiv", binary<BinaryKind::FloorDiv>},
      {"FloorMod", binary<BinaryKind::FloorMod>},
      {"Imag", apply<imaginary_part>},
      {"Inv", reciprocal},
      {"Lgamma", unary<UnaryKind::Lgamma>},
      {"Log", logarithm},
      {"Log1p", unary<UnaryKind::Log1p>},
      {"Maximum", binary<BinaryKind::Max>},
      {"Minimum", binary<BinaryKind::Min>},
      {"Mod", binary<BinaryKind::Rem>},
      {"Mul", binary<BinaryKind::Mul>},
      {"MulNoNan", guarded<BinaryKind::Mul, 1>},
      {"Neg", negate},
      {"NextAfter", next_after},
      {"Pow", power},
      {"Real", apply<real_part>},
      {"RealDiv", binary<BinaryKind::Div>},
      {"Reciprocal", reciprocal},
      {"Rint", round_to_even},
      {"Round", round_to_even},
      {"Rsqrt", unary<UnaryKind::Rsqrt>},
      {"Sigmoid", unary<UnaryKind::Sigmoid>},
      {"Sign", sign_of},
      {"Sin", unary<UnaryKind::Sin>},
      {"Sinh", unary<UnaryKind::Sinh>},
      {"Sqrt", square_root},
      {"Square", square},
      {"SquaredDifference", squared_difference},
      {"Sub", binary<BinaryKind::Sub>},
      {"Tan", unary<UnaryKind::Tan>},
      {"Tanh", unary<UnaryKind::Tanh>},
      {"TruncateDiv", truncate_div},
      {"TruncateMod", binary<BinaryKind::Rem>},
      {"Xdivy", guarded<BinaryKind::Div, 0>},
      {"Xlog1py", times_logarithm<UnaryKind::Log1p>},
      {"Xlogy", times_logarithm<UnaryKind::Log>},
  };
}

}  // namespace kiln::tf
