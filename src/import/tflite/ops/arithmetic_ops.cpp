// Elementwise functions of several tensors.

#include <algorithm>
#include <cmath>

#include "compose/ops/complex.h"
#include "compose/quantized/fixed_point.h"
#include "compose/quantized/tables.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

using QuantizedForm = Value (*)(Builder&, const SourceOp&, Value, Value);

/// Twice the larger scale, which sums bring both operands to.
double common_scale(Value x, Value y) {
  return 2 * std::max(encoding_of(x).scale, encoding_of(y).scale);
}

/// x in units of `scale`, with `bits` fractional bits.
Value in_units(Builder& b, Value x, double scale, int bits) {
  const double multiplier = encoding_of(x).scale / scale;
  if (multiplier == 0.5) {
    return shift_left(b, centered(b, x), bits - 1);
  }
  return rescale(b, shift_left(b, centered(b, x), bits), multiplier);
}

/// The Int16 sum where every scale is a power of two, and so takes only a shift. None otherwise.
Value shifted_sum(Builder& b, BinaryKind kind, Value x, Value y, const Encoding& output) {
  const std::optional<int> x_power = exact_log2(encoding_of(x).scale);
  const std::optional<int> y_power = exact_log2(encoding_of(y).scale);
  const std::optional<int> power = exact_log2(output.scale);
  if (!x_power || !y_power || !power) {
    return {};
  }
  return store_steps(b,
                     b.binary(kind, scale_by_power(b, centered(b, x), *x_power - *power),
                              scale_by_power(b, centered(b, y), *y_power - *power)),
                     output);
}

/// All three zero points become one addend. Scales in a simple ratio make ties common, and every
/// TFLite kernel sends a positive tie upward, so the addend also holds a nudge.
Value real_sum(Builder& b, BinaryKind kind, Value x, Value y, Encoding output) {
  constexpr double kNudge = 1.0 / 4096;
  double offset = std::exchange(output.zero_point, 0) + kNudge;
  const auto term = [&](Value operand, double sign) {
    const Encoding encoding = encoding_of(operand);
    const auto factor = static_cast<float>(sign * encoding.scale / output.scale);
    offset -= double{factor} * encoding.zero_point;
    return b.mul(b.cast(operand, DType::Float32), factor);
  };
  const Value first = term(x, 1);
  const Value second = term(y, kind == BinaryKind::Add ? 1 : -1);
  return store_real_steps(b, b.add(first, b.add(second, offset)), output);
}

template <BinaryKind kKind>
Value quantized_sum(Builder& b, const SourceOp& source, Value x, Value y) {
  const Encoding output = source.output_encoding();
  const bool is_wide = x.dtype() == DType::Int16;
  // Shifts treat a scale that is only near a power of two as one.
  const auto is_power = [](float scale) { return std::ldexp(1.0F, std::ilogb(scale)) == scale; };
  const bool may_shift =
      source.repeats_faults() ||
      (is_power(encoding_of(x).scale) && is_power(encoding_of(y).scale) && is_power(output.scale));
  if (is_wide && source.options().power_of_two && may_shift) {
    if (const Value sum = shifted_sum(b, kKind, x, y, output)) {
      return sum;
    }
  }
  if (!source.exact()) {
    return real_sum(b, kKind, x, y, output);
  }
  const int bits = is_wide ? 15 : 20;
  const double scale = common_scale(x, y);
  const Value sum = b.binary(kKind, in_units(b, x, scale, bits), in_units(b, y, scale, bits));
  return store_steps(b, rescale(b, sum, scale / std::ldexp(output.scale, bits)), output);
}

Value quantized_product(Builder& b, const SourceOp& source, Value x, Value y) {
  const Encoding output = source.output_encoding();
  if (x.dtype() == DType::Int16 && output.dtype != DType::Int16) {
    // TFLite takes both operands, and the result, to span -1 to 1.
    return store_steps(b, b.cast(scale_by_power(b, multiply_high(b, x, y), -8), DType::Int32),
                       output);
  }
  const float multiplier = encoding_of(x).scale * encoding_of(y).scale / output.scale;
  return requantize(b, b.mul(centered(b, x), centered(b, y)), multiplier, output, source.exact());
}

Value quantized_quotient(Builder& b, const SourceOp& source, Value x, Value y) {
  const Encoding output = source.output_encoding();
  const Value divisor = centered(b, y);
  const Value zero = b.scalar_like(divisor, 0);
  b.assert_all(b.not_equal(divisor, zero), "division by zero");
  const Value dividend =
      b.select(b.less(divisor, zero), b.unary(UnaryKind::Neg, centered(b, x)), centered(b, x));
  const Scaling inverse = fixed_reciprocal(b, b.unary(UnaryKind::Abs, divisor), 31);

  // The dividend moves as far left as it can. A negative power of two can go one bit further.
  const Value magnitude = b.max(dividend, b.unary(UnaryKind::Not, dividend));
  const Value headroom = b.sub(b.unary(UnaryKind::CountLeadingZeros, magnitude), 1);
  const Value quotient = rescale(b, dividend, {.mantissa = inverse.mantissa, .exponent = headroom});
  const Multiplier multiplier =
      to_multiplier(encoding_of(x).scale / (encoding_of(y).scale * output.scale));
  const Value exponent = b.add(b.sub(inverse.exponent, headroom), multiplier.exponent);
  const Value steps = rescale(
      b, quotient, {.mantissa = b.scalar_like(zero, multiplier.mantissa), .exponent = exponent});
  const Value is_tiny = b.less(exponent, b.scalar_like(zero, -31));
  return store_steps(b, b.select(is_tiny, zero, steps), output);
}

Value quantized_squared_difference(Builder& b, const SourceOp& source, Value x, Value y) {
  const Encoding output = source.output_encoding();
  if (x.dtype() == DType::Int16) {
    const Value difference = b.sub(dequantize(b, x), dequantize(b, y));
    return store_real_steps(b, b.div(b.mul(difference, difference), output.scale), output);
  }
  constexpr int kBits = 7;
  const double scale = common_scale(x, y);
  const Value difference = b.sub(in_units(b, x, scale, kBits), in_units(b, y, scale, kBits));
  return requantize(b, b.mul(difference, difference),
                    scale * scale / std::ldexp(output.scale, 2 * kBits), output, source.exact());
}

Value apply_quantized(Builder& b, const SourceOp& source, QuantizedForm form) {
  return extend_lookup(b, {source.input(0), source.input(1)},
                       [&](const Values& in) { return form(b, source, in[0], in[1]); });
}

template <BinaryKind kKind, QuantizedForm kForm>
Value import_arithmetic(Builder& b, const SourceOp& source) {
  if (is_quantized(source.input(0))) {
    return apply_quantized(b, source, kForm);
  }
  const Value result = arithmetic(b, kKind, source.input(0), source.input(1));
  return activate(b, result, source.activation());
}

Value import_div(Builder& b, const SourceOp& source) {
  // A table would hold the divisors of zero that a run may never meet.
  if (is_quantized(source.input(0))) {
    return quantized_quotient(b, source, source.input(0), source.input(1));
  }
  if (!is_float(source.output_dtype()) && is_float(source.input(1).dtype())) {
    // A quantised output has no infinity.
    b.assert_all(b.not_equal(source.input(1), b.scalar_like(source.input(1), 0)),
                 "division by zero");
  }
  return activate(b, b.div(source.input(0), source.input(1)), source.activation());
}

Value import_squared_difference(Builder& b, const SourceOp& source) {
  if (is_quantized(source.input(0))) {
    return apply_quantized(b, source, quantized_squared_difference);
  }
  const Value difference = b.sub(source.input(0), source.input(1));
  return b.mul(difference, difference);
}

/// For ops that work on the stored values, whatever they stand for.
template <BinaryKind kKind>
Value import_stored(Builder& b, const SourceOp& source) {
  return b.binary(kKind, source.input(0), source.input(1));
}

template <BinaryKind kKind>
Value import_plain(Builder& b, const SourceOp& source) {
  return b.binary(kKind, require_plain(source.input(0)), source.input(1));
}

Value import_floor_div(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (!is_float(x.dtype())) {
    return import_stored<BinaryKind::FloorDiv>(b, source);
  }
  // TFLite divides in double, so that 1 // 0.1f is 9.
  const Value quotient = b.binary(BinaryKind::FloorDiv, b.cast(x, DType::Float64),
                                  b.cast(source.input(1), DType::Float64));
  return b.cast(quotient, x.dtype());
}

Value import_add_n(Builder& b, const SourceOp& source) {
  Value sum = require_plain(source.input(0));
  const Values terms = source.inputs();
  for (const Value term : std::span(terms).subspan(1)) {
    sum = b.add(sum, term);
  }
  return sum;
}

/// TFLite compares quantised 8-bit numbers as real ones with eight fractional bits. At a scale of
/// 1 or more its kernel shifts by a negative count, which leaves only the sign.
Value comparable(Builder& b, Value x) {
  if (!is_quantized(x) || size_of(x.dtype()) != 1) {
    return x;
  }
  const Value steps = centered(b, x);
  const float scale = encoding_of(x).scale;
  if (scale < 1) {
    return rescale(b, shift_left(b, steps, 8), scale);
  }
  return b.logical_or(shift_right(b, steps, 31), b.scalar_like(steps, 1));
}

template <CompareKind kKind, bool kSwapped = false>
Value import_comparison(Builder& b, const SourceOp& source) {
  return b.compare(kKind, comparable(b, source.input(kSwapped ? 1 : 0)),
                   comparable(b, source.input(kSwapped ? 0 : 1)));
}

Value import_select_v2(Builder& b, const SourceOp& source) {
  return b.select(source.input(0), source.input(1), source.input(2));
}

/// A vector of conditions chooses along the first axis.
Value import_select(Builder& b, const SourceOp& source) {
  Value condition = source.input(0);
  if (condition.rank() == 1 && source.input(1).rank() > 1) {
    Shape shape(source.input(1).rank(), 1);
    shape[0] = condition.dim(0);
    condition = b.reshape(condition, shape);
  }
  return b.select(condition, source.input(1), source.input(2));
}

}  // namespace

OpRows arithmetic_ops() {
  return {
      {"ADD", import_arithmetic<BinaryKind::Add, quantized_sum<BinaryKind::Add>>},
      {"ADD_N", import_add_n},
      {"ATAN2", import_plain<BinaryKind::Atan2>},
      {"BITWISE_XOR", import_stored<BinaryKind::Xor>},
      {"DIV", import_div},
      {"EQUAL", import_comparison<CompareKind::Equal>},
      {"FLOOR_DIV", import_floor_div},
      {"FLOOR_MOD", import_stored<BinaryKind::FloorMod>},
      {"GREATER", import_comparison<CompareKind::Less, true>},
      {"GREATER_EQUAL", import_comparison<CompareKind::LessEqual, true>},
      {"LESS", import_comparison<CompareKind::Less>},
      {"LESS_EQUAL", import_comparison<CompareKind::LessEqual>},
      {"LOGICAL_AND", import_plain<BinaryKind::And>},
      {"LOGICAL_OR", import_plain<BinaryKind::Or>},
      {"MAXIMUM", import_stored<BinaryKind::Max>},
      {"MINIMUM", import_stored<BinaryKind::Min>},
      {"MUL", import_arithmetic<BinaryKind::Mul, quantized_product>},
      {"NOT_EQUAL", import_comparison<CompareKind::NotEqual>},
      {"POW", import_plain<BinaryKind::Pow>},
      {"RIGHT_SHIFT", import_stored<BinaryKind::ShiftRight>},
      {"SELECT", import_select},
      {"SELECT_V2", import_select_v2},
      {"SQUARED_DIFFERENCE", import_squared_difference},
      {"STABLEHLO_ADD", import_plain<BinaryKind::Add>},
      {"STABLEHLO_MAXIMUM", import_plain<BinaryKind::Max>},
      {"STABLEHLO_MINIMUM", import_plain<BinaryKind::Min>},
      {"STABLEHLO_MULTIPLY", import_plain<BinaryKind::Mul>},
      {"SUB", import_arithmetic<BinaryKind::Sub, quantized_sum<BinaryKind::Sub>>},
  };
}

}  // namespace kiln::tflite
