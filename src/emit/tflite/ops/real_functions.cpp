#include "emit/tflite/ops/real_functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "emit/tflite/ops/arithmetic.h"
#include "emit/tflite/ops/movement.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

/// Beyond this, adding 1 to a square changes nothing.
constexpr double kLarge = 1e4;

bool is_free_of_nan(const Tensor& x) {
  return x.constant && std::ranges::none_of(x.constant->values<float>(),
                                            [](float value) { return std::isnan(value); });
}

/// MINIMUM or MAXIMUM, but NaN if either operand is.
Tensor extremum(Builtin code, const Tensor& a, const Tensor& b) {
  if (a.writer->is_for_integers()) {
    return combine(code, a, b);
  }
  if (is_free_of_nan(a) && !is_free_of_nan(b)) {
    return extremum(code, b, a);
  }
  if (is_free_of_nan(b) && a.shape == common_shape(a.shape, b.shape)) {
    return with_nan_of(a, combine(code, a, b), code);
  }
  const Tensor is_better = code == Builtin::MAXIMUM ? less(a, b) : less(b, a);
  return select(maximum(is_better, compare(Builtin::NOT_EQUAL, b, b)), b, a);
}

// XNNPACK gives ordinary numbers for the exponential of NaN, and for the logarithms of NaN and of
// infinity.

Tensor exp(const Tensor& x) {
  return with_nan_of(x, apply(Builtin::EXP, x), Builtin::MAXIMUM);
}

Tensor log(const Tensor& x) {
  const Tensor is_below_infinity = less(x, like(x, INFINITY));
  return select(is_below_infinity, apply(Builtin::LOG, x), x);
}

Tensor sqrt(const Tensor& x) {
  return apply(Builtin::SQRT, x);
}

/// The coefficients begin with the highest power's.
Tensor polynomial(const Tensor& x, std::initializer_list<double> coefficients) {
  Tensor sum = like(x, *coefficients.begin());
  for (const double coefficient : std::span(coefficients).subspan(1)) {
    sum = sum * x + coefficient;
  }
  return sum;
}

/// `magnitude`, negated where `x` is negative.
Tensor with_sign_of(const Tensor& x, const Tensor& magnitude) {
  return select(is_negative(x), -magnitude, magnitude);
}

/// One of two formulas, by whether the magnitude of `x` is below `limit`.
Tensor piecewise(const Tensor& x, double limit, const Tensor& below, const Tensor& beyond) {
  return select(less(absolute(x), like(x, limit)), below, beyond);
}

Tensor truncate(const Tensor& x) {
  return with_sign_of(x, apply(Builtin::FLOOR, absolute(x)));
}

Tensor round_away(const Tensor& x) {
  const Tensor whole = truncate(x);
  return whole + truncate((x - whole) * 2);
}

Tensor expm1(const Tensor& x) {
  const Tensor series = x * polynomial(x, {1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1.0});
  return piecewise(x, 0.25, series, exp(x) - 1);
}

Tensor log1p(const Tensor& x) {
  // log(1 + x) = 2 atanh(x / (x + 2))
  const Tensor ratio = x / (x + 2);
  const Tensor series = ratio * polynomial(ratio * ratio, {2.0 / 7, 2.0 / 5, 2.0 / 3, 2.0});
  return piecewise(x, 0.25, series, log(x + 1));
}

/// For `x` of at least 0: a Chebyshev fit with a relative error of 1.2e-7.
Tensor erfc_of_magnitude(const Tensor& x) {
  const Tensor t = like(x, 2) / (x + 2);
  const Tensor fit = polynomial(t, {0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807,
                                    -0.18628806, 0.09678418, 0.37409196, 1.00002368, -1.26551223});
  return t * exp(fit - x * x);
}

Tensor erfc(const Tensor& x) {
  const Tensor tail = erfc_of_magnitude(absolute(x));
  return select(is_negative(x), like(x, 2) - tail, tail);
}

Tensor erf(const Tensor& x) {
  const Tensor series = x * (2 * std::numbers::inv_sqrtpi) *
                        polynomial(x * x, {1.0 / 216, -1.0 / 42, 1.0 / 10, -1.0 / 3, 1.0});
  return piecewise(x, 0.4, series, with_sign_of(x, like(x, 1) - erfc_of_magnitude(absolute(x))));
}

Tensor atan2(const Tensor& y, const Tensor& x) {
  // The kernel does not broadcast.
  const Shape shape = common_shape(y.shape, x.shape);
  const Tensor all_y = broadcast(y, shape);
  return combine(Builtin::ATAN2, all_y, broadcast(x, shape));
}

/// sqrt(1 - x^2)
Tensor other_leg(const Tensor& x) {
  const Tensor rest = like(x, 1) - x;
  return sqrt(rest * (x + 1));
}

/// exp(x) / 2, which is finite a little further than exp(x).
Tensor half_exp(const Tensor& x) {
  return exp(x - std::numbers::ln2);
}

Tensor sinh(const Tensor& x) {
  const Tensor series = x * polynomial(x * x, {1.0 / 5040, 1.0 / 120, 1.0 / 6, 1.0});
  const Tensor rising = half_exp(x);
  return piecewise(x, 0.5, series, rising - half_exp(-x));
}

Tensor cosh(const Tensor& x) {
  const Tensor rising = half_exp(x);
  return rising + half_exp(-x);
}

Tensor asinh(const Tensor& x) {
  const Tensor size = absolute(x);
  const Tensor square = x * x;
  const Tensor near = log1p(size + square / (sqrt(square + 1) + 1));
  return with_sign_of(x, piecewise(x, kLarge, near, log(size) + std::numbers::ln2));
}

Tensor acosh(const Tensor& x) {
  const Tensor excess = x - 1;
  const Tensor root = sqrt(excess);
  const Tensor near = log1p(excess + root * sqrt(x + 1));
  return piecewise(x, kLarge, near, log(x) + std::numbers::ln2);
}

Tensor atanh(const Tensor& x) {
  const Tensor rising = log1p(x);
  return (rising - log1p(-x)) * 0.5;
}

}  // namespace

Tensor with_nan_of(const Tensor& witness, const Tensor& x, Builtin code) {
  if (x.writer->is_for_integers()) {
    return x;
  }
  // The kernels take the second operand unless the first compares better. But XNNPACK swaps the two
  // where it sees one as a scalar.
  if (product(x.shape).bounds().lower > 1) {
    return combine(code, x, witness);
  }
  return select(equal(witness, witness), x, witness);
}

Tensor real_function(UnaryKind kind, const Tensor& x) {
  switch (kind) {
    case UnaryKind::Abs:
      return absolute(x);
    case UnaryKind::Neg:
      return -x;
    case UnaryKind::Floor:
      return apply(Builtin::FLOOR, x);
    case UnaryKind::Ceil:
      return apply(Builtin::CEIL, x);
    case UnaryKind::Trunc:
      return truncate(x);
    case UnaryKind::RoundEven:
      return apply(Builtin::ROUND, x);
    case UnaryKind::RoundAway:
      return round_away(x);
    case UnaryKind::Sqrt:
      return sqrt(x);
    case UnaryKind::Rsqrt:
      return apply(Builtin::RSQRT, x);
    case UnaryKind::Exp:
      return exp(x);
    case UnaryKind::Expm1:
      return expm1(x);
    case UnaryKind::Log:
      return log(x);
    case UnaryKind::Log1p:
      return log1p(x);
    case UnaryKind::Tanh:
      return apply(Builtin::TANH, x);
    case UnaryKind::Sigmoid:
      return apply(Builtin::LOGISTIC, x);
    case UnaryKind::Erf:
      return erf(x);
    case UnaryKind::Erfc:
      return erfc(x);
    case UnaryKind::Sin:
      return apply(Builtin::SIN, x);
    case UnaryKind::Cos:
      return apply(Builtin::COS, x);
    case UnaryKind::Tan: {
      const Tensor sine = apply(Builtin::SIN, x);
      return sine / apply(Builtin::COS, x);
    }
    case UnaryKind::Asin:
      return atan2(x, other_leg(x));
    case UnaryKind::Acos:
      return atan2(other_leg(x), x);
    case UnaryKind::Atan:
      return atan2(x, like(x, 1));
    case UnaryKind::Sinh:
      return sinh(x);
    case UnaryKind::Cosh:
      return cosh(x);
    case UnaryKind::Asinh:
      return asinh(x);
    case UnaryKind::Acosh:
      return acosh(x);
    case UnaryKind::Atanh:
      return atanh(x);
    case UnaryKind::Lgamma:
      fail("TFLite has no gamma function");
    default:
      internal_error("an integer function of a float");
  }
}

Tensor real_function(BinaryKind kind, const Tensor& a, const Tensor& b) {
  switch (kind) {
    case BinaryKind::Add:
      return a + b;
    case BinaryKind::Sub:
      return a - b;
    case BinaryKind::Mul:
      return a * b;
    case BinaryKind::Div:
      return a / b;
    case BinaryKind::FloorDiv:
      // FLOOR_DIV fails on a divisor of zero.
      return apply(Builtin::FLOOR, a / b);
    case BinaryKind::Rem: {
      const Tensor size = absolute(a);
      return with_sign_of(a, combine(Builtin::FLOOR_MOD, size, absolute(b)));
    }
    case BinaryKind::FloorMod:
      return combine(Builtin::FLOOR_MOD, a, b);
    case BinaryKind::Pow:
      return combine(Builtin::POW, a, b);
    case BinaryKind::Min:
      return extremum(Builtin::MINIMUM, a, b);
    case BinaryKind::Max:
      return extremum(Builtin::MAXIMUM, a, b);
    case BinaryKind::Atan2:
      return atan2(a, b);
    default:
      internal_error("an integer function of floats");
  }
}

}  // namespace kiln::emit_tflite
