// Elementwise functions of one tensor.

#include <cmath>

#include "compose/ops/activations.h"
#include "compose/ops/complex.h"
#include "compose/quantized/fixed_point.h"
#include "compose/quantized/tables.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

template <UnaryKind kKind>
Value import_plain(Builder& b, const SourceOp& source) {
  return b.unary(kKind, require_plain(source.input(0)));
}

/// `kind` for floats, and a table of `function` for quantised numbers.
Value apply(Builder& b, const SourceOp& source, UnaryKind kind,
            FunctionRef<float(float)> function) {
  const Value x = source.input(0);
  return is_quantized(x) ? sample(b, x, source.output_encoding(), function) : b.unary(kind, x);
}

Value import_exp(Builder& b, const SourceOp& source) {
  return apply(b, source, UnaryKind::Exp, [](float v) { return std::exp(v); });
}

Value import_sin(Builder& b, const SourceOp& source) {
  return apply(b, source, UnaryKind::Sin, [](float v) { return std::sin(v); });
}

Value import_cos(Builder& b, const SourceOp& source) {
  return apply(b, source, UnaryKind::Cos, [](float v) { return std::cos(v); });
}

Value import_sqrt(Builder& b, const SourceOp& source) {
  return apply(b, source, UnaryKind::Sqrt, [](float v) { return std::sqrt(std::fmax(v, 0.0F)); });
}

Value import_log(Builder& b, const SourceOp& source) {
  return apply(b, source, UnaryKind::Log, [&](float v) {
    const Encoding output = source.output_encoding();
    return v > 0 ? std::log(v)
                 : static_cast<float>(output.lowest - output.zero_point) * output.scale;
  });
}

Value rsqrt_8bit(Builder& b, Value x, const Encoding& output) {
  constexpr int kFractionBits = 20;
  const Value steps = centered(b, x);
  Scaling root = fixed_inverse_sqrt(b, b.max(steps, 1));
  root.exponent = b.add(root.exponent, kFractionBits);
  const double multiplier = 1.0 / (std::sqrt(encoding_of(x).scale) * output.scale);
  const Value result =
      rescale(b, rescale(b, b.scalar_like(steps, 1), root), std::ldexp(multiplier, -kFractionBits));
  return b.select(b.greater(steps, b.scalar_like(steps, 0)), store_steps(b, result, output),
                  b.scalar(output.dtype, output.highest));
}

Value import_rsqrt(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (is_quantized(x) && size_of(x.dtype()) == 1) {
    return tabulate(b, x, [&](Value v) { return rsqrt_8bit(b, v, source.output_encoding()); });
  }
  return apply(b, source, UnaryKind::Rsqrt, [&](float v) {
    const Encoding output = source.output_encoding();
    return v > 0 ? 1 / std::sqrt(v) : static_cast<float>(output.highest) * output.scale;
  });
}

/// Abs and Neg, which apply to a quantised tensor's distance from its zero point.
template <UnaryKind kKind>
Value import_signed(Builder& b, const SourceOp& source) {
  if (!is_quantized(source.input(0))) {
    return b.unary(kKind, source.input(0));
  }
  const Encoding output = source.output_encoding();
  return tabulate(b, source.input(0), [&](Value x) {
    return requantize(b, b.unary(kKind, centered(b, x)), encoding_of(x).scale / output.scale,
                      output, true);
  });
}

Value import_square(Builder& b, const SourceOp& source) {
  return b.mul(require_plain(source.input(0)), source.input(0));
}

Value import_sign(Builder& b, const SourceOp& source) {
  return sign(b, require_plain(source.input(0)));
}

template <Value (*kPart)(Builder&, Value)>
Value import_complex(Builder& b, const SourceOp& source) {
  if (!is_complex(source.input(0))) {
    fail("expected complex numbers, not {}", source.input(0).type().to_string());
  }
  return kPart(b, source.input(0));
}

}  // namespace

OpRows math_ops() {
  return {
      {"ABS", import_signed<UnaryKind::Abs>},
      {"CEIL", import_plain<UnaryKind::Ceil>},
      {"COMPLEX_ABS", import_complex<complex_abs>},
      {"COS", import_cos},
      {"EXP", import_exp},
      {"FLOOR", import_plain<UnaryKind::Floor>},
      {"IMAG", import_complex<imaginary_part>},
      {"LOG", import_log},
      {"LOGICAL_NOT", import_plain<UnaryKind::Not>},
      {"NEG", import_signed<UnaryKind::Neg>},
      {"REAL", import_complex<real_part>},
      {"ROUND", import_plain<UnaryKind::RoundEven>},
      {"RSQRT", import_rsqrt},
      {"SIGN", import_sign},
      {"SIN", import_sin},
      {"SQRT", import_sqrt},
      {"SQUARE", import_square},
  };
}

}  // namespace kiln::tflite
