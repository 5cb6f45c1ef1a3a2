#include <cmath>
#include <limits>
#include <numbers>

#include "compose/ops/activations.h"
#include "compose/quantized/fixed_point.h"
#include "compose/quantized/tables.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

/// The input's scale times `factor` over the output's, in the Float32 that TFLite uses.
double scale_ratio(Value x, const Encoding& output, float factor = 1) {
  return encoding_of(x).scale * factor / output.scale;
}

Value limit(Builder& b, const SourceOp& source, float lower, float upper) {
  const Value x = source.input(0);
  if (!is_quantized(x)) {
    return std::isinf(upper) ? b.max(x, lower) : b.clamp(x, lower, upper);
  }
  const Encoding output = source.output_encoding().limited_to(lower, upper);
  return extend_lookup(b, {x}, [&](const Values& in) {
    return requantize(b, centered(b, in[0]), scale_ratio(x, output), output, source.exact());
  });
}

Value import_relu(Builder& b, const SourceOp& source) {
  return limit(b, source, 0, std::numeric_limits<float>::infinity());
}

template <int kLower, int kUpper>
Value import_clamp(Builder& b, const SourceOp& source) {
  return limit(b, source, kLower, kUpper);
}

/// Stores x where it is not negative, and `negative` times its multiplier elsewhere.
Value store_leaky(Builder& b, Value x, Value negative, double multiplier, const Encoding& output) {
  const Value steps = centered(b, x);
  const Value chosen =
      b.select(b.less(steps, b.scalar_like(steps, 0)), rescale(b, negative, multiplier),
               rescale(b, steps, scale_ratio(x, output)));
  return store_steps(b, chosen, output);
}

Value import_leaky_relu(Builder& b, const SourceOp& source) {
  const float alpha = source.options().alpha;
  if (!is_quantized(source.input(0))) {
    return leaky_relu(b, source.input(0), alpha);
  }
  const Encoding output = source.output_encoding();
  return tabulate(b, source.input(0), [&](Value x) {
    return store_leaky(b, x, centered(b, x), scale_ratio(x, output, alpha), output);
  });
}

Value import_prelu(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  const Value alpha = source.input(1);
  if (!is_quantized(x)) {
    return b.select(b.less(x, b.scalar_like(x, 0)), b.mul(x, alpha), x);
  }
  const Encoding output = source.output_encoding();
  return store_leaky(b, x, b.mul(centered(b, x), centered(b, alpha)),
                     scale_ratio(x, output, encoding_of(alpha).scale), output);
}

/// x times a gate that rises from 0 at -3 to 1 at 3, both in 16-bit fixed point.
Value hard_swish_8bit(Builder& b, Value x, const Encoding& output) {
  const float fine_scale = encoding_of(x).scale / 128;
  const Value fine = b.cast(shift_left(b, centered(b, x), 7), DType::Int16);
  const auto times = [&](Value value, const Multiplier& multiplier) {
    return multiply_high(b, value, b.scalar_like(value, multiplier.short_mantissa()));
  };

  // Only the last bit of a left shift comes after the product, where saturating does no harm.
  const Multiplier to_gate = to_multiplier(fine_scale / (3.0F / 32768));
  const int early = std::max(to_gate.exponent - 1, 0);
  Value gate = times(scale_by_power(b, fine, early), to_gate);
  gate = b.cast(scale_by_power(b, gate, to_gate.exponent - early), DType::Int32);
  gate = shift_right(b, b.add(gate, 32768), 1);

  const Multiplier to_output = to_multiplier(fine_scale / output.scale);
  const Value product = b.div(b.mul(gate, b.cast(times(fine, to_output), DType::Int32)), 32768);
  return store_steps(b, scale_by_power(b, product, to_output.exponent), output);
}

Value import_hard_swish(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (!is_quantized(x)) {
    return hard_swish(b, x);
  }
  const Encoding output = source.output_encoding();
  if (x.dtype() == DType::Int16) {
    return store_real_steps(b, b.div(hard_swish(b, dequantize(b, x)), output.scale), output);
  }
  return tabulate(b, x, [&](Value values) { return hard_swish_8bit(b, values, output); });
}

Value import_logistic(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (!is_quantized(x)) {
    return b.unary(UnaryKind::Sigmoid, x);
  }
  if (x.dtype() == DType::Int16) {
    return logistic_int16(b, x);
  }
  return sample(b, x, source.output_encoding(), [](float v) { return 1 / (1 + std::exp(-v)); });
}

Value import_tanh(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (!is_quantized(x)) {
    return b.unary(UnaryKind::Tanh, x);
  }
  if (x.dtype() == DType::Int16) {
    return tanh_int16(b, x);
  }
  return sample(b, x, source.output_encoding(), [](float v) { return std::tanh(v); });
}

Value import_elu(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (!is_quantized(x)) {
    return elu(b, x);
  }
  return sample(b, x, source.output_encoding(), [](float v) { return v < 0 ? std::expm1(v) : v; });
}

Value import_gelu(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  const bool approximate = source.options().approximate;
  if (!is_quantized(x)) {
    return gelu(b, x, approximate);
  }
  return sample(b, x, source.output_encoding(), [&](float v) {
    constexpr auto kSlope = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
    constexpr auto kSqrtHalf = static_cast<float>(1 / std::numbers::sqrt2);
    return approximate ? 0.5F * v * (1 + std::tanh(kSlope * (v + (0.044715F * v * v * v))))
                       : 0.5F * v * std::erfc(v * -kSqrtHalf);
  });
}

}  // namespace

OpRows activation_ops() {
  return {
      {"ELU", import_elu},
      {"GELU", import_gelu},
      {"HARD_SWISH", import_hard_swish},
      {"LEAKY_RELU", import_leaky_relu},
      {"LOGISTIC", import_logistic},
      {"PRELU", import_prelu},
      {"RELU", import_relu},
      {"RELU6", import_clamp<0, 6>},
      {"RELU_0_TO_1", import_clamp<0, 1>},
      {"RELU_N1_TO_1", import_clamp<-1, 1>},
      {"TANH", import_tanh},
  };
}

}  // namespace kiln::tflite
