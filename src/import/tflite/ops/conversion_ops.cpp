#include "compose/quantized/fake_quant.h"
#include "compose/quantized/tables.h"
#include "import/tflite/file/tensors.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

Value import_cast(Builder& b, const SourceOp& source) {
  return b.cast(source.input(0), source.output_dtype());
}

Value import_bitcast(Builder& b, const SourceOp& source) {
  return b.bitcast(source.input(0), source.output_dtype());
}

Value import_dequantize(Builder& b, const SourceOp& source) {
  return dequantize(b, source.input(0));
}

Value quantize_per_axis(Builder& b, Value x, const Quantization& quantization,
                        const Encoding& range) {
  const Value steps = b.unary(UnaryKind::RoundAway, b.div(x, scales_of(b, quantization, x.rank())));
  const Value zero_points = b.cast(zero_points_of(b, quantization, x.rank()), x.dtype());
  return store_real_steps(b, b.add(steps, zero_points), range);
}

Value import_quantize(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (!is_float(x.dtype())) {
    const Encoding output = source.output_encoding();
    const double multiplier = double{encoding_of(x).scale} / output.scale;
    return extend_lookup(b, {x}, [&](const Values& in) {
      return requantize(b, centered(b, in[0]), multiplier, output, source.exact());
    });
  }
  const Value real = b.cast(x, DType::Float32);
  if (const auto quantization = quantization_of(source.output_tensor());
      quantization && quantization->per_axis()) {
    return quantize_per_axis(b, real, *quantization, plain_encoding(source.output_tensor()));
  }
  const Encoding output = source.output_encoding();
  return source.exact()
             ? store_real_steps(b, b.div(real, output.scale), output, UnaryKind::RoundAway)
             : store_real_steps(b, b.mul(real, 1 / output.scale), output);
}

Value import_fake_quant(Builder& b, const SourceOp& source) {
  const Options& options = source.options();
  return fake_quant(b, source.input(0), b.scalar(DType::Float32, options.lowest),
                    b.scalar(DType::Float32, options.highest), options.bits, options.narrow_range);
}

/// Sparse constants are expanded when they are read.
Value import_densify(Builder& /*b*/, const SourceOp& source) {
  return source.input(0);
}

}  // namespace

OpRows conversion_ops() {
  return {
      {"BITCAST", import_bitcast},       {"CAST", import_cast},
      {"DENSIFY", import_densify},       {"DEQUANTIZE", import_dequantize},
      {"FAKE_QUANT", import_fake_quant}, {"QUANTIZE", import_quantize},
  };
}

}  // namespace kiln::tflite
