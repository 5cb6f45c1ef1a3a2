#include "compose/quantized/fixed_point.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace kiln {
namespace {

constexpr int32_t kInt32Max = std::numeric_limits<int32_t>::max();

int bits_of(Value x) {
  return size_of(x.dtype()) * 8;
}

double largest(Value like) {
  return std::ldexp(1, bits_of(like) - 1) - 1;
}

/// A constant in the type of `like`. A 16-bit one is rounded from the 32-bit one.
Value fixed(Builder& b, Value like, double real, int integer_bits = 0) {
  const double wide = std::round(std::ldexp(real, 31 - integer_bits));
  return b.scalar_like(like, std::round(std::ldexp(wide, bits_of(like) - 32)));
}

Value times(Builder& b, Value x, double real, int integer_bits = 0) {
  return multiply_high(b, x, fixed(b, x, real, integer_bits));
}

Value is_zero(Builder& b, Value x) {
  return b.equal(x, b.scalar_like(x, 0));
}

bool is_all_zero(Value x) {
  const Array* array = x.constant();
  return array != nullptr &&
         std::ranges::all_of(array->integers(), [](int64_t value) { return value == 0; });
}

/// A vector, or a scalar if all values agree.
Value per_channel(Builder& b, DType dtype, const std::vector<int64_t>& values) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) {
    return b.integer(dtype, values.front());
  }
  return b.constant(Array::from_integers(dtype, {std::ssize(values)}, values));
}

/// For -1/4 <= x < 0, by a Taylor series around -1/8.
Value exp_near_zero(Builder& b, Value x) {
  const Value t = b.add(x, fixed(b, x, 0.125));
  const Value square = multiply_high(b, t, t);
  const Value cube = multiply_high(b, square, t);
  const Value fourth = multiply_high(b, square, square);
  const Value third = times(b, b.add(scale_by_power(b, fourth, -2), cube), 1.0 / 3);
  const Value series = b.add(t, scale_by_power(b, b.add(third, square), -1));
  const Value centre = fixed(b, x, std::exp(-0.125));
  // Only in 16 bits can the sum exceed the largest number.
  const Value room = b.sub(b.scalar_like(x, largest(x)), centre);
  return b.add(centre, b.min(multiply_high(b, centre, series), room));
}

/// 2 / (1 + x) with two integer bits, by Newton's method.
Value two_over_one_plus(Builder& b, Value x) {
  const Value half_sum = b.add(shift_right(b, x, 1), fixed(b, x, 0.5));
  Value estimate = b.add(times(b, half_sum, -32.0 / 17, 2), fixed(b, x, 48.0 / 17, 2));
  for (int step = 0; step < 3; ++step) {
    const Value error = b.sub(fixed(b, x, 1, 2), multiply_high(b, half_sum, estimate));
    estimate = b.add(estimate, scale_by_power(b, multiply_high(b, estimate, error), 2));
  }
  return estimate;
}

Value one_over_one_plus(Builder& b, Value x) {
  return scale_by_power(b, two_over_one_plus(b, x), 1);
}

Value negative_magnitude(Builder& b, Value x) {
  return b.min(x, b.unary(UnaryKind::Neg, x));
}

/// Splits x as mantissa * 2^exponent, where the mantissa is near 2^(-1/4).
Scaling split_for_log(Builder& b, Value x, int integer_bits, int exponent_bits) {
  const double sqrt_half = 1 / std::numbers::sqrt2;
  const auto headroom = [&](Value value) {
    return b.sub(b.unary(UnaryKind::CountLeadingZeros, value), 1);
  };
  const auto exponent = [&](Value shift, double fraction) {
    const Value whole = b.sub(b.scalar_like(x, integer_bits), shift);
    return b.add(shift_left(b, whole, 31 - exponent_bits), fixed(b, x, fraction, exponent_bits));
  };
  const Value own = headroom(x);
  const Value lowered = headroom(times(b, x, sqrt_half));
  const Value normal = b.binary(BinaryKind::ShiftLeft, x, own);
  const Value raised = scale_by_power(b, times(b, normal, sqrt_half), 1);
  return {.mantissa = b.select(b.equal(own, lowered), b.min(raised, normal), raised),
          .exponent = b.max(exponent(own, -0.75), exponent(lowered, -0.25))};
}

}  // namespace

int32_t Multiplier::short_mantissa() const {
  return static_cast<int32_t>(std::min<int64_t>((int64_t{mantissa} + 0x8000) >> 16, 0x7FFF));
}

Multiplier to_multiplier(double real) {
  if (!std::isfinite(real)) {
    fail("its scales give the multiplier {}", real);
  }
  int exponent = 0;
  int64_t mantissa = std::llround(std::ldexp(std::frexp(real, &exponent), 31));
  if (mantissa > kInt32Max) {
    mantissa /= 2;
    ++exponent;
  }
  if (exponent < -31) {
    return {};
  }
  return {.mantissa = static_cast<int32_t>(mantissa), .exponent = exponent};
}

Value rescale(Builder& b, Value x, const Scaling& scaling) {
  const Value left = b.max(scaling.exponent, 0);
  const Value right = b.sub(left, scaling.exponent);
  if (!is_all_zero(left)) {
    x = b.binary(BinaryKind::ShiftLeft, x, left);
  }
  x = multiply_high(b, x, scaling.mantissa);
  return is_all_zero(right) ? x : b.binary(BinaryKind::RoundingShiftRight, x, right);
}

Value rescale(Builder& b, Value x, std::span<const double> multipliers) {
  const bool is_wide = x.dtype() == DType::Int64;
  std::vector<int64_t> mantissas;
  std::vector<int64_t> exponents;
  for (const double real : multipliers) {
    const Multiplier multiplier = to_multiplier(real);
    mantissas.push_back(is_wide ? multiplier.short_mantissa() : multiplier.mantissa);
    exponents.push_back(multiplier.exponent);
  }
  const Value mantissa = per_channel(b, x.dtype(), mantissas);
  const Value exponent = per_channel(b, x.dtype(), exponents);
  if (!is_wide) {
    return rescale(b, x, Scaling{.mantissa = mantissa, .exponent = exponent});
  }
  const Value count = b.sub(b.scalar_like(x, 15), exponent);
  const Value half = b.binary(BinaryKind::ShiftLeft, b.scalar_like(x, 1), b.sub(count, 1));
  const Value product = b.add(b.mul(x, mantissa), half);
  return b.cast(b.binary(BinaryKind::ShiftRight, product, count), DType::Int32);
}

Value rescale(Builder& b, Value x, double multiplier) {
  return rescale(b, x, std::span(&multiplier, 1));
}

Value multiply_high(Builder& b, Value x, Value y) {
  return b.binary(BinaryKind::RoundingMulHigh, x, y);
}

Value shift_left(Builder& b, Value x, int count) {
  return count == 0 ? x : b.binary(BinaryKind::ShiftLeft, x, b.scalar_like(x, count));
}

Value shift_right(Builder& b, Value x, int count) {
  return count == 0 ? x : b.binary(BinaryKind::ShiftRight, x, b.scalar_like(x, count));
}

Value scale_by_power(Builder& b, Value x, int exponent) {
  if (exponent <= 0) {
    return exponent == 0 ? x
                         : b.binary(BinaryKind::RoundingShiftRight, x, b.scalar_like(x, -exponent));
  }
  exponent = std::min(exponent, bits_of(x) - 1);
  const double limit = std::ldexp(1, bits_of(x) - 1 - exponent);
  return b.select(b.less(x, b.scalar_like(x, limit)), shift_left(b, b.max(x, -limit), exponent),
                  b.scalar_like(x, largest(x)));
}

Value narrow(Builder& b, Value x, DType dtype) {
  const double lowest = identity_of(Combiner::Max, dtype).double_at(0);
  const double highest = identity_of(Combiner::Min, dtype).double_at(0);
  return b.cast(b.clamp(x, lowest, highest), dtype);
}

Value fixed_exp(Builder& b, Value x, int integer_bits) {
  // x = fraction - rest, with the fraction in [-1/4, 0). Each bit of the rest is one more factor.
  const int fraction_bits = bits_of(x) - 1 - integer_bits;
  const double quarter = std::ldexp(1, fraction_bits - 2);
  const Value fraction = b.sub(b.logical_and(x, b.scalar_like(x, quarter - 1)), quarter);
  const Value rest = b.sub(fraction, x);
  Value result = exp_near_zero(b, scale_by_power(b, fraction, integer_bits));
  constexpr int kLastPower = 4;
  for (int power = -2; power < integer_bits && power <= kLastPower; ++power) {
    const Value bit = b.logical_and(rest, b.scalar_like(x, std::ldexp(1, fraction_bits + power)));
    result = b.select(is_zero(b, bit), result, times(b, result, std::exp(-std::ldexp(1, power))));
  }
  if (integer_bits > kLastPower + 1) {
    result = b.select(b.less(x, fixed(b, x, -32, integer_bits)), b.scalar_like(x, 0), result);
  }
  return b.select(is_zero(b, x), b.scalar_like(x, largest(x)), result);
}

Value fixed_logistic(Builder& b, Value x, int integer_bits) {
  const Value upper = one_over_one_plus(b, fixed_exp(b, negative_magnitude(b, x), integer_bits));
  const Value lower = b.sub(b.scalar_like(x, largest(x)), upper);
  const Value result = b.select(b.less(x, b.scalar_like(x, 0)), lower, upper);
  return b.select(is_zero(b, x), fixed(b, x, 0.5), result);
}

Value fixed_tanh(Builder& b, Value x, int integer_bits) {
  // tanh |x| = 2 / (1 + exp(-2 |x|)) - 1, and one more integer bit doubles x.
  const Value ratio =
      two_over_one_plus(b, fixed_exp(b, negative_magnitude(b, x), integer_bits + 1));
  const Value magnitude = scale_by_power(b, b.sub(ratio, fixed(b, x, 1, 2)), 2);
  const Value result =
      b.select(b.less(x, b.scalar_like(x, 0)), b.unary(UnaryKind::Neg, magnitude), magnitude);
  return b.select(is_zero(b, x), x, result);
}

Scaling fixed_reciprocal(Builder& b, Value x, int integer_bits) {
  const Value zeros = b.unary(UnaryKind::CountLeadingZeros, x);
  const Value normal = b.binary(BinaryKind::ShiftLeft, x, zeros);
  return {.mantissa = one_over_one_plus(b, b.logical_and(normal, b.scalar_like(x, kInt32Max))),
          .exponent = b.sub(zeros, integer_bits)};
}

Scaling fixed_inverse_sqrt(Builder& b, Value x) {
  // Shifts x by pairs of bits into [2^27, 2^29), then runs Newton's method with three integer bits.
  const Value zeros = b.unary(UnaryKind::CountLeadingZeros, x);
  const Value pairs = b.sub(shift_right(b, b.sub(zeros, 1), 1), 1);
  const Value normal = b.select(b.less(pairs, b.scalar_like(x, 0)), shift_right(b, x, 2),
                                b.binary(BinaryKind::ShiftLeft, x, shift_left(b, pairs, 1)));
  const Value half = scale_by_power(b, shift_right(b, normal, 1), -1);
  Value root = fixed(b, x, 1, 3);
  for (int step = 0; step < 5; ++step) {
    const Value cube = scale_by_power(b, multiply_high(b, multiply_high(b, root, root), root), 6);
    root = scale_by_power(b, b.sub(times(b, root, 1.5, 3), multiply_high(b, half, cube)), 3);
  }
  root = times(b, root, 1 / std::numbers::sqrt2);

  const Value exponent = b.sub(pairs, 11);
  const Value is_unit = b.less_equal(x, b.scalar_like(x, 1));
  return {.mantissa = b.select(is_unit, b.scalar_like(x, kInt32Max),
                               b.binary(BinaryKind::ShiftLeft, root, b.max(exponent, 0))),
          .exponent = b.min(exponent, 0)};
}

Value fixed_log(Builder& b, Value x, int integer_bits, int result_bits) {
  // A rational approximation of the mantissa's logarithm around 2^(-1/4).
  const int sum_bits = result_bits + 1;
  const auto [mantissa, exponent] = split_for_log(b, x, integer_bits, sum_bits);
  const double root = std::sqrt(std::numbers::sqrt2);
  const Value centre = fixed(b, x, 1 / root);
  const Value mean = b.add(shift_right(b, mantissa, 1), scale_by_power(b, centre, -1));
  const Value offset = shift_left(b, b.sub(mantissa, centre), 1);
  const Value square = multiply_high(b, offset, offset);
  const Value numerator = b.add(multiply_high(b, offset, mantissa),
                                times(b, multiply_high(b, offset, square), root * 11 / 240));
  const Value inner =
      b.add(b.add(offset, fixed(b, x, (2 / root) - root)), times(b, square, root / 20));
  const Value denominator = b.add(multiply_high(b, mean, inner), times(b, offset, root / 4));
  const Value fraction =
      multiply_high(b, scale_by_power(b, numerator, -sum_bits), one_over_one_plus(b, denominator));
  return scale_by_power(b, b.add(times(b, exponent, std::numbers::ln2), fraction), 1);
}

}  // namespace kiln
