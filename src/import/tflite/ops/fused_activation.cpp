#include "import/tflite/ops/fused_activation.h"

#include <limits>

namespace kiln::tflite {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

std::pair<float, float> range_of(Activation activation) {
  switch (activation) {
    case Activation::Relu:
      return {0, kInfinity};
    case Activation::ReluN1To1:
      return {-1, 1};
    case Activation::Relu6:
      return {0, 6};
    default:
      return {-kInfinity, kInfinity};
  }
}

}  // namespace

Encoding limited_by(const Encoding& encoding, Activation activation) {
  const auto [lower, upper] = range_of(activation);
  return encoding.limited_to(lower, upper);
}

bool is_clamp(Activation activation) {
  return activation != Activation::Tanh && activation != Activation::SignBit;
}

Value activate(Builder& b, Value x, Activation activation) {
  if (activation == Activation::Tanh) {
    if (!is_float(x.dtype())) {
      fail("a fused TANH needs real numbers, not {}", x.type().to_string());
    }
    return b.unary(UnaryKind::Tanh, x);
  }
  if (activation == Activation::SignBit) {
    const Value bits = b.bitcast(b.cast(x, DType::Float32), DType::Int32);
    return b.cast(b.less(bits, b.scalar_like(bits, 0)), x.dtype());
  }
  const auto [lower, upper] = range_of(activation);
  if (lower > -kInfinity && !is_unsigned_integer(x.dtype())) {
    x = b.max(x, lower);
  }
  return upper < kInfinity ? b.min(x, upper) : x;
}

}  // namespace kiln::tflite
