#include "import/tflite/ops/layers.h"

#include <algorithm>

namespace kiln::tflite {
namespace {

/// The scale of a layer's sums, for each output or for all.
std::vector<double> sum_scales(Value x, const Weights& weights) {
  std::vector<double> scales;
  scales.reserve(weights.scales.size());
  for (const float scale : weights.scales) {
    scales.push_back(double{encoding_of(x).scale} * scale);
  }
  return scales;
}

/// Whether the bias has scales of its own, where TFLite takes it to have those of the sums.
bool has_own_scales(Value bias, const std::vector<double>& scales) {
  if (!bias || !bias.type().quantization) {
    return false;
  }
  const std::vector<float>& own = bias.type().quantization->scales;
  for (size_t i = 0; i < std::max(own.size(), scales.size()); ++i) {
    const double scale = own[i % own.size()];
    if (scale > 0 && std::abs(scale - scales[i % scales.size()]) > scale * 1e-3) {
      return true;
    }
  }
  return false;
}

/// Whether a sum of 16-bit values times these weights, plus a bias, may not fit in Int32.
bool may_need_64_bits(Value sums, const Weights& weights) {
  if (sums.dtype() != DType::Int64) {
    return false;
  }
  const double per_output = static_cast<double>(weights.values.type().size().bounds().upper) /
                            static_cast<double>(std::max<int64_t>(sums.dim(-1).bounds().lower, 1));
  return per_output >= 256;
}

/// Finishes a layer on the real numbers that its sums stand for.
Value finish_real(Builder& b, const SourceOp& source, Value sums, const std::vector<double>& scales,
                  Value bias) {
  const bool is_bias_scaled = has_own_scales(bias, scales);
  const Value factors =
      b.constant(Array::from_doubles(DType::Float32, {std::ssize(scales)}, scales));
  Value real =
      b.mul(b.cast(is_bias_scaled ? sums : add_bias(b, sums, bias), DType::Float32), factors);
  real = is_bias_scaled ? add_bias(b, real, bias) : real;
  return store_real(b, activate(b, real, source.activation()), source.declared_encoding());
}

}  // namespace

Value finish_quantized(Builder& b, const SourceOp& source, Value sums, Value x,
                       const Weights& weights, Value bias, ScaleProduct product) {
  const bool is_narrow = bias ? bias.dtype() == DType::Int32 : source.options().narrow_accumulator;
  const Encoding output = source.output_encoding();
  if (!source.repeats_faults()) {
    const std::vector<double> scales = sum_scales(x, weights);
    // In fixed point, a multiplier above 1 can shift a sum's top bits out.
    const bool may_wrap =
        (is_narrow && may_need_64_bits(sums, weights)) || std::ranges::max(scales) > output.scale;
    if (may_wrap || !is_clamp(source.activation()) || has_own_scales(bias, scales)) {
      return finish_real(b, source, sums, scales, bias);
    }
  }
  if (is_narrow) {
    sums = b.cast(sums, DType::Int32);
  }
  const float scale = encoding_of(x).scale;
  const bool is_rounded = product == ScaleProduct::Float32 && weights.scales.size() == 1;
  std::vector<double> multipliers;
  multipliers.reserve(weights.scales.size());
  for (const float weight_scale : weights.scales) {
    const double unit = is_rounded ? double{scale * weight_scale} : double{scale} * weight_scale;
    multipliers.push_back(unit / output.scale);
  }
  return requantize(b, add_bias(b, sums, bias), multipliers, output, source.exact());
}

}  // namespace kiln::tflite
