#include <algorithm>
#include <cmath>
#include <limits>

#include "compose/ops/normalization.h"
#include "compose/quantized/fixed_point.h"
#include "compose/quantized/tables.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

// The integer bits of a softmax's exponents and of the sum of its exponentials.
constexpr int kExponentBits = 5;
constexpr int kSumBits = 12;

Value row_sum(Builder& b, Value x) {
  return b.reduce(Combiner::Sum, x, {-1}, true);
}

/// How many steps each element lies below its row's largest, as Int32.
Value below_largest(Builder& b, Value x) {
  const Value wide = b.cast(x, DType::Int32);
  return b.sub(b.reduce(Combiner::Max, wide, {-1}, true), wide);
}

/// The fixed-point exponentials of an 8-bit softmax, which depend only on 256 distances.
struct Exponentials {
  Exponentials(Builder& b, Value x, float beta)
      : multiplier(
            std::min<double>(std::ldexp(double{beta} * encoding_of(x).scale, 31 - kExponentBits),
                             std::numeric_limits<int32_t>::max())),
        radius(std::floor(std::ldexp((1 << kExponentBits) - 1,
                                     31 - kExponentBits - to_multiplier(multiplier).exponent))),
        distances(below_largest(b, x)) {
    values = tabulate(b, b.cast(distances, DType::UInt8), [&](Value table) {
      const Value distance = b.cast(table, DType::Int32);
      const Value is_near =
          b.less_equal(distance, b.scalar_like(distance, std::min(radius, 255.0)));
      return b.select(is_near, fixed_exp(b, exponent(b, distance), kExponentBits),
                      b.scalar_like(distance, 0));
    });
    // More than 4,095 near-equal values overflow 32 bits.
    const Value terms = b.cast(scale_by_power(b, values, -kSumBits), DType::Int64);
    sums = narrow(b, row_sum(b, terms), DType::Int32);
  }

  Value exponent(Builder& b, Value distance) const {
    return rescale(b, b.unary(UnaryKind::Neg, distance), multiplier);
  }

  double multiplier;
  /// Elements that lie further than this below the largest count as nothing.
  double radius;
  Value distances;
  Value values;
  Value sums;
};

/// TFLite spreads 0 to 1 over the output's whole range, whatever its scale says.
Value softmax_8bit(Builder& b, const SourceOp& source, Value x) {
  Encoding output = source.output_encoding();
  output.zero_point = output.lowest;
  const int bits = size_of(output.dtype) * 8;
  const float beta = source.options().beta;
  if (!source.exact()) {
    const Value logits = b.mul(b.cast(x, DType::Float32), encoding_of(x).scale * beta);
    return store_real_steps(b, b.mul(b.softmax(logits), std::ldexp(1, bits)), output);
  }
  const Exponentials exponentials(b, x, beta);
  const Scaling inverse = fixed_reciprocal(b, exponentials.sums, kSumBits);
  const Value shift = b.sub(b.scalar_like(inverse.exponent, 31 - bits), inverse.exponent);
  const Value factor =
      b.select(b.less(shift, b.scalar_like(shift, 32)), inverse.mantissa, b.scalar_like(shift, 0));
  const Value share = multiply_high(b, exponentials.values, factor);
  return store_steps(b, b.binary(BinaryKind::RoundingShiftRight, share, shift), output);
}

/// Interpolates exp on -10 to 0, and 1 / (1 + x) on 0 to 1.
Value softmax_int16(Builder& b, Value x, float beta) {
  constexpr double kRange = 65535;
  const auto look_up = [&](Value position, double span, int32_t zero_point,
                           FunctionRef<double(double)> function) {
    return interpolate(b, b.clamp(position, -32768, 32767),
                       sample_int16<double>(span / kRange, zero_point, 2 / kRange, function));
  };
  const Value exponents = rescale(b, b.unary(UnaryKind::Neg, below_largest(b, x)),
                                  encoding_of(x).scale * beta / (10 / kRange));
  const Value values =
      look_up(b.add(exponents, 32767), 10, 32767, [](double v) { return std::exp(v); });

  // More than 65,536 near-equal values overflow 32 bits.
  const Value sums = narrow(b, row_sum(b, b.cast(values, DType::Int64)), DType::Int32);
  const Value zeros = b.unary(UnaryKind::CountLeadingZeros, sums);
  const Value normal =
      scale_by_power(b, b.binary(BinaryKind::ShiftLeft, sums, b.sub(zeros, 1)), -14);
  const Value inverse =
      look_up(b.sub(normal, 65536 + 32768), 1, -32768, [](double v) { return 1 / (1 + v); });
  const Value shift = b.sub(b.scalar_like(zeros, 31), zeros);
  const Value share = b.binary(BinaryKind::RoundingShiftRight, b.mul(values, inverse), shift);
  return b.cast(b.clamp(share, 0, 32767), DType::Int16);
}

Value import_softmax(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  const float beta = source.options().beta;
  if (!is_quantized(x)) {
    return b.softmax(beta == 1 ? x : b.mul(x, beta));
  }
  return x.dtype() == DType::Int16 ? softmax_int16(b, x, beta) : softmax_8bit(b, source, x);
}

/// An 8-bit output spans -16 to 0.
Value import_log_softmax(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (!is_quantized(x)) {
    return b.softmax(x, true);
  }
  Encoding output = source.output_encoding();
  if (x.dtype() == DType::Int16) {
    return store_real_steps(b, b.div(b.softmax(dequantize(b, x), true), output.scale), output);
  }
  constexpr int kOutputFractionBits = 4;
  output.zero_point = output.highest;
  const Exponentials exponentials(b, x, 1);
  const Value log_sum = fixed_log(b, exponentials.sums, kSumBits, kExponentBits);
  const Value result = b.sub(exponentials.exponent(b, exponentials.distances), log_sum);
  const Value steps = scale_by_power(b, result, kOutputFractionBits + kExponentBits - 31);

  // Where the result would underflow, in steps of the input below the largest.
  const Multiplier forward = to_multiplier(exponentials.multiplier);
  const Value underflow = rescale(b, b.add(log_sum, std::numeric_limits<int32_t>::min()),
                                  std::ldexp(1, 31 - forward.exponent) / forward.mantissa);
  const Value limit =
      b.min(b.unary(UnaryKind::Neg, underflow), std::min(exponentials.radius, 255.0) + 1);
  return b.select(b.less(exponentials.distances, limit), store_steps(b, steps, output),
                  b.scalar(output.dtype, output.lowest));
}

/// A quantised output spans -1 to 1.
Value import_l2_normalization(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (!is_quantized(x)) {
    return activate(b, l2_normalize(b, x, 1e-6), source.activation());
  }
  if (size_of(x.dtype()) != 1) {
    fail("a quantised input must have 8 bits, but is {}", x.type().to_string());
  }
  constexpr int kFractionBits = 7;
  Encoding output = source.output_encoding();
  output.zero_point = Encoding::plain(output.dtype).lowest + (1 << kFractionBits);
  const Value steps = centered(b, x);
  Scaling inverse = fixed_inverse_sqrt(b, row_sum(b, b.mul(steps, steps)));
  if (x.dtype() == DType::UInt8) {
    return store_steps(b, rescale(b, shift_left(b, steps, kFractionBits), inverse), output);
  }
  inverse.exponent = b.add(inverse.exponent, kFractionBits);
  return store_steps(b, rescale(b, steps, inverse), output);
}

Value import_local_response(Builder& b, const SourceOp& source) {
  const Options& options = source.options();
  return local_response_normalize(b, require_plain(source.input(0, 4)),
                                  {.radius = options.radius,
                                   .bias = options.bias,
                                   .alpha = options.alpha,
                                   .beta = options.beta});
}

}  // namespace

OpRows normalization_ops() {
  return {
      {"L2_NORMALIZATION", import_l2_normalization},
      {"LOCAL_RESPONSE_NORMALIZATION", import_local_response},
      {"LOG_SOFTMAX", import_log_softmax},
      {"SOFTMAX", import_softmax},
  };
}

}  // namespace kiln::tflite
