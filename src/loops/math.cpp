#include "loops/math.h"

#include <limits>
#include <numbers>

// The polynomials are minimax fits for relative error. Each states its function and interval.

namespace kiln::loops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Adding this rounds to a whole number more cheaply than a rounding instruction does.
constexpr double kRounder = 0x1.8p23;

bool is_single(Expr x) {
  return x.dtype() == DType::Float32;
}

/// x = whole * ln 2 + rest, so that exp(x) = 2^whole * (1 + rest + rest^2 * tail).
struct Reduced {
  Expr whole;
  Expr rest;
  Expr tail;
};

Reduced reduce_argument(Expr x) {
  // ln 2 in two parts, the first so short that its product is exact even without FMA.
  constexpr double kHigh = 0x1.62e4p-1;
  const Expr whole = multiply_add(x, std::numbers::log2e, kRounder) - kRounder;
  const Expr rest = multiply_add(whole, kHigh - std::numbers::ln2, multiply_add(whole, -kHigh, x));
  // (exp(r) - 1 - r) / r^2 on |r| <= ln 2 / 2
  return {whole, rest,
          polynomial(rest, {0.00138825076, 0.00836658048, 0.0416672018, 0.166665432, 0.499999981})};
}

/// exp(x) - 1 for an x that neither overflows nor underflows.
Expr bounded_expm1(Expr x) {
  const auto [whole, rest, tail] = reduce_argument(x);
  const Expr power = apply(Opcode::Scale, x.builder->make(x.type(), 1), whole);
  return multiply_add(power, multiply_add(rest * rest, tail, rest), power - 1);
}

/// Only for a builder that has estimates.
Expr power_of_two(Expr x) {
  // 2^f on 0 <= f <= 1
  const Expr power =
      polynomial(apply(Opcode::Fraction, x),
                 {0.00186713048, 0.00901702918, 0.0557999142, 0.24016445, 0.693151312, 1});
  return apply(Opcode::Scale, power, x);
}

/// For an x that is positive and finite, as is the next.
Expr single_log(Expr x) {
  // x = 2^exponent * (1 + r), with 1 + r between 2/3 and 4/3.
  constexpr int32_t kTwoThirds = 0x3F2AAAAB;
  const Expr bits = bitcast(x, DType::Int32);
  const Expr exponent = (bits - kTwoThirds) >> 23;
  const Expr r = bitcast(bits - (exponent << 23), DType::Float32) - 1;
  // (log(1 + r) - r) / r^2 on |r| <= 1/3
  const Expr tail =
      polynomial(r, {-0.129488332, 0.140047629, -0.121671854, 0.140011593, -0.166823033,
                     0.200107477, -0.249997175, 0.333332084, -0.500000012});
  return multiply_add(convert(exponent, DType::Float32), std::numbers::ln2,
                      multiply_add(r * r, tail, r));
}

/// ln 2 in two parts, the first so short that its product with any exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
/// As kRounder, for Float64.
constexpr double kWideRounder = 0x1.8p52;

Expr double_log(Expr x) {
  // x = 2^exponent * m, with m within a factor of sqrt(2) of 1.
  constexpr int64_t kRootOfHalf = 0x3FE6A09E667F3BCD;
  const Expr bits = bitcast(x, DType::Int64);
  const Expr exponent = (bits - kRootOfHalf) >> 52;
  const Expr f = bitcast(bits - (exponent << 52), DType::Float64) - 1;
  // log(m) = 2 atanh(s), by its series.
  const Expr s = f / (f + 2);
  Expr series = x.builder->make(x.type(), 0);
  for (int power = 21; power > 1; power -= 2) {
    series = (series + (2.0 / power)) * (s * s);
  }
  const Expr whole = convert(convert(exponent, DType::Int32), DType::Float64);
  return multiply_add(whole, kLn2High, f + multiply_add(s, series - f, whole * kLn2Low));
}

Expr double_exp(Expr x) {
  x = clamp(x, -750, 710);
  const Expr whole = multiply_add(x, std::numbers::log2e, kWideRounder) - kWideRounder;
  const Expr rest = multiply_add(whole, -kLn2Low, multiply_add(whole, -kLn2High, x));
  // Taylor's series.
  constexpr int kDegree = 13;
  double coefficient = 1 / 6227020800.0;  // 1 / 13!
  Expr series = x.builder->make(x.type(), coefficient);
  for (int power = kDegree; power > 2; --power) {
    series = multiply_add(series, rest, coefficient *= power);
  }
  // In two factors, since one number cannot hold every power.
  const auto power_of = [](Expr n) {
    return bitcast(bitcast(n + (kWideRounder + 1023), DType::Int64) << 52, DType::Float64);
  };
  const Expr half = multiply_add(whole, 0.5, kWideRounder) - kWideRounder;
  return (multiply_add(series, rest * rest, rest) + 1) * power_of(half) * power_of(whole - half);
}

/// erfc(x) for x >= 0.
Expr positive_erfc(Expr x) {
  x = minimum(10.1, x);
  const Expr t = 1 / multiply_add(x, 0.5, 1);
  // erfc(x) * exp(x^2) / t on 0 <= x <= 10.1
  const Expr scaled =
      polynomial(t, {-0.0590979196, 0.284716573, -0.487493837, 0.27840435, -0.0268586458,
                     0.202785773, 0.243078674, 0.282378771, 0.28208622});
  return exp(-(x * x)) * (scaled * t);
}

}  // namespace

Expr polynomial(Expr x, std::initializer_list<double> coefficients) {
  Expr sum;
  for (const double coefficient : coefficients) {
    sum = sum ? multiply_add(sum, x, coefficient) : x.builder->make(x.type(), coefficient);
  }
  return sum;
}

Expr copy_sign(Expr magnitude, Expr sign) {
  const DType bits = is_single(sign) ? DType::Int32 : DType::Int64;
  const int64_t top =
      is_single(sign) ? std::numeric_limits<int32_t>::min() : std::numeric_limits<int64_t>::min();
  return bitcast(bitcast(magnitude, bits) | (bitcast(sign, bits) & top), sign.dtype());
}

Expr call_libm(const std::string& name, const Exprs& arguments) {
  const Expr first = arguments.at(0);
  Builder& builder = *first.builder;
  Expr result = builder.make(first.type(), 0);
  for (int lane = 0; lane < first.lanes(); ++lane) {
    Exprs scalars;
    for (const Expr argument : arguments) {
      scalars.push_back(extract(argument, lane));
    }
    const std::string symbol = is_single(first) ? name + "f" : name;
    result = insert(result, lane, builder.external(symbol, {first.dtype()}, scalars));
  }
  return result;
}

Expr exp(Expr x) {
  if (!is_single(x)) {
    return double_exp(x);
  }
  const auto [whole, rest, tail] = reduce_argument(clamp(x, -104, 89));
  return apply(Opcode::Scale, multiply_add(multiply_add(tail, rest, 1), rest, 1), whole);
}

Expr decay(Expr x) {
  return x.builder->has_estimates(x.type()) ? power_of_two(x * std::numbers::log2e) : exp(x);
}

Expr expm1(Expr x) {
  if (!is_single(x)) {
    return call_libm("expm1", {x});
  }
  return select(x > 20, exp(x), bounded_expm1(clamp(x, -20, 20)));
}

Expr log(Expr x) {
  const Expr finite = is_single(x) ? single_log(x) : double_log(x);
  const Expr positive = select(x < kInfinity, finite, x);
  const Expr not_a_number = x.builder->make(x.type(), std::numeric_limits<double>::quiet_NaN());
  return select(equal(x, 0), -kInfinity, select(x < 0, not_a_number, positive));
}

Expr log1p(Expr x) {
  if (!is_single(x)) {
    return call_libm("log1p", {x});
  }
  // The ratio makes up for what rounding 1 + x lost.
  const Expr sum = x + 1;
  return select(equal(sum, 1) | equal(sum, kInfinity), x, log(sum) * (x / (sum - 1)));
}

Expr tanh(Expr x) {
  if (!is_single(x)) {
    return call_libm("tanh", {x});
  }
  const Expr grown = bounded_expm1(clamp(x + x, -20, 20));
  return grown / (grown + 2);
}

Expr sigmoid(Expr x) {
  if (!is_single(x)) {
    return 1 / (exp(-x) + 1);
  }
  // Rounding the exponent of 2^t costs up to 4e-6 of a result near zero, and half the instructions.
  const Expr t = x * -std::numbers::log2e;
  if (x.builder->has_estimates(x.type())) {
    // At this limit the reciprocal is flushed to zero, while its correction stays finite.
    const Expr limited = minimum(127, t);
    const Expr divisor = power_of_two(limited) + 1;
    const Expr estimate = apply(Opcode::Reciprocal, divisor);
    return multiply_add(multiply_add(-divisor, estimate, 1), estimate, estimate);
  }
  // The low bits of the shifted value are the biased exponent, which becomes infinity at the limit.
  const Expr limited = clamp(t, -126, 128);
  const Expr shifted = limited + (kRounder + 127);
  const Expr whole_power = bitcast(bitcast(shifted, DType::Int32) << 23, DType::Float32);
  // 2^f on |f| <= 1/2
  const Expr power =
      polynomial(limited - (shifted - (kRounder + 127)),
                 {0.00132647239, 0.00967151287, 0.0555073375, 0.240222421, 0.693146978, 1});
  return 1 / multiply_add(power, whole_power, 1);
}

Expr erf(Expr x) {
  if (!is_single(x)) {
    return call_libm("erf", {x});
  }
  // erf(x) / x as a ratio in x^2, up to where erf rounds to 1
  const Expr square = x * x;
  const Expr above = polynomial(square, {2.05009461e-06, 0.00028488246, 0.00376559522, 0.0527486586,
                                         0.190405929, 1.12837915});
  const Expr below = polynomial(
      square, {3.80917765e-05, 0.00116253062, 0.0149691736, 0.114108895, 0.502075602, 1});
  return clamp(select(square < 3.92 * 3.92, x * above / below, x), -1, 1);
}

Expr erfc(Expr x) {
  if (!is_single(x)) {
    return call_libm("erfc", {x});
  }
  const Expr tail = positive_erfc(abs(x));
  return select(x < 0, 2 - tail, tail);
}

Expr atanh(Expr x) {
  if (!is_single(x)) {
    return call_libm("atanh", {x});
  }
  const Expr size = abs(x);
  const Expr result = copy_sign(log1p((size + size) / (1 - size)) * 0.5, x);
  return select(size > 1, x.builder->make(x.type(), std::numeric_limits<double>::quiet_NaN()),
                result);
}

Expr round_away(Expr x) {
  const Expr magnitude = abs(x);
  const Expr whole = apply(Opcode::Floor, magnitude);
  return copy_sign(select(magnitude - whole >= 0.5, whole + 1, whole), x);
}

Expr from_float16(Expr bits) {
  if (bits.builder->converts_halves()) {
    return bits.builder->append(Opcode::FromFloat16, bits.type().with(DType::Float32), {bits});
  }
  const Expr wide = convert(bits, DType::Int32);
  const Expr magnitude = wide & 0x7FFF;
  // Subnormals go through an integer, since the processor is set to flush subnormal floats.
  const Expr subnormal = bitcast(convert(magnitude, DType::Float32) * 0x1p-24, DType::Int32);
  const Expr normal = (magnitude << 13) + ((127 - 15) << 23);
  const Expr finite = select(magnitude < 0x400, subnormal, normal);
  const Expr result = select(magnitude >= 0x7C00, normal | 0x7F800000, finite);
  return bitcast(result | ((wide & 0x8000) << 16), DType::Float32);
}

Expr to_float16(Expr x) {
  const Expr magnitude = abs(x);
  const Expr rebased = bitcast(magnitude, DType::Int32) - ((127 - 15) << 23);
  const Expr normal = (rebased + 0xFFF + ((rebased >> 13) & 1)) >> 13;
  // Beside one half, a float's last bit is worth the smallest float16.
  const Expr subnormal = bitcast(magnitude + 0.5, DType::Int32) - 0x3F000000;
  Expr result = select(magnitude < 0x1p-14, subnormal, normal);
  result = select(is_nan(x), 0x7E00, select(magnitude >= 65520, 0x7C00, result));
  return convert(result | ((bitcast(x, DType::Int32) >> 16) & 0x8000), DType::UInt16);
}

Expr from_bfloat16(Expr bits) {
  return bitcast(convert(bits, DType::UInt32) << 16, DType::Float32);
}

Expr to_bfloat16(Expr x) {
  const Expr bits = bitcast(x, DType::UInt32);
  const Expr rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
  return convert(select(is_nan(x), (bits >> 16) | 0x40, rounded), DType::UInt16);
}

}  // namespace kiln::loops
