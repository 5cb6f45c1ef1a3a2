#include "compose/quantized/encoding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compose/quantized/fixed_point.h"

namespace kiln {
namespace {

Value add_zero_point(Builder& b, Value steps, const Encoding& encoding) {
  return encoding.zero_point == 0 ? steps : b.add(steps, encoding.zero_point);
}

std::vector<int64_t> parameter_shape(const Quantization& quantization, int rank) {
  if (!quantization.per_axis()) {
    return {};
  }
  std::vector<int64_t> shape(rank - normalize_axis(quantization.axis, rank), 1);
  shape.front() = std::ssize(quantization.scales);
  return shape;
}

}  // namespace

Encoding Encoding::plain(DType dtype) {
  if (!is_integer(dtype) || (size_of(dtype) > 2 && dtype != DType::Int32)) {
    fail("expected a quantised tensor, not {}", name_of(dtype));
  }
  return {.dtype = dtype,
          .lowest = static_cast<int32_t>(identity_of(Combiner::Max, dtype).integer_at(0)),
          .highest = static_cast<int32_t>(identity_of(Combiner::Min, dtype).integer_at(0))};
}

Encoding Encoding::limited_to(float lower, float upper) const {
  const auto store = [&](float real) {
    const double stored = double{std::round(real / scale)} + zero_point;
    return static_cast<int32_t>(std::clamp<double>(stored, lowest, highest));
  };
  Encoding limited = *this;
  limited.lowest = store(lower);
  limited.highest = store(upper);
  return limited;
}

bool Encoding::agrees_with(const Encoding& other) const {
  const int32_t farthest = std::max(highest - zero_point, zero_point - lowest);
  return dtype == other.dtype && zero_point == other.zero_point &&
         std::abs(double{scale} - other.scale) * farthest <= other.scale / 2.0;
}

Encoding encoding_of(const Type& type) {
  Encoding encoding = Encoding::plain(type.dtype);
  if (!type.quantization || type.quantization->per_axis()) {
    fail("expected {} with one scale, not with {}", name_of(type.dtype),
         type.quantization ? type.quantization->scales.size() : 0);
  }
  encoding.scale = type.quantization->scales[0];
  encoding.zero_point = static_cast<int32_t>(type.quantization->zero_points[0]);
  return encoding;
}

bool is_quantized(Value x) {
  return x.type().quantization != nullptr && size_of(x.dtype()) <= 2;
}

Value require_plain(Value x) {
  if (is_quantized(x)) {
    fail("the op takes no quantised input, but is given {}", x.type().to_string());
  }
  return x;
}

Value with_zero_point(Builder& b, Value x, int64_t zero_point) {
  return b.with_quantization(x, std::make_shared<const Quantization>(
                                    Quantization{.scales = {1}, .zero_points = {zero_point}}));
}

Value centered(Builder& b, Value x) {
  const int32_t zero_point = encoding_of(x).zero_point;
  const Value wide = b.cast(x, DType::Int32);
  return zero_point == 0 ? wide : b.sub(wide, zero_point);
}

Value store_steps(Builder& b, Value steps, const Encoding& encoding) {
  const Value stored = add_zero_point(b, steps, encoding);
  return b.cast(b.clamp(stored, encoding.lowest, encoding.highest), encoding.dtype);
}

Value store_real_steps(Builder& b, Value steps, const Encoding& encoding, UnaryKind rounding) {
  const double zero_point = encoding.zero_point;
  const Value limited = b.clamp(steps, encoding.lowest - zero_point, encoding.highest - zero_point);
  const Value whole = b.cast(b.unary(rounding, limited), DType::Int32);
  return b.cast(add_zero_point(b, whole, encoding), encoding.dtype);
}

double past_ties(double multiplier) {
  return multiplier * (1 + 0x1p-22);
}

Value requantize(Builder& b, Value sums, std::span<const double> multipliers,
                 const Encoding& encoding, bool exact) {
  if (exact || sums.dtype() == DType::Int64) {
    return store_steps(b, rescale(b, sums, multipliers), encoding);
  }
  std::vector<int64_t> shape;
  if (multipliers.size() > 1) {
    shape.push_back(std::ssize(multipliers));
  }
  std::vector<double> nudged(multipliers.size());
  std::ranges::transform(multipliers, nudged.begin(), past_ties);
  const Value factors = b.constant(Array::from_doubles(DType::Float32, shape, nudged));
  return store_real_steps(b, b.mul(b.cast(sums, DType::Float32), factors), encoding);
}

Value requantize(Builder& b, Value sums, double multiplier, const Encoding& encoding, bool exact) {
  if (multiplier == 1 && sums.dtype() == DType::Int32) {
    return store_steps(b, sums, encoding);
  }
  return requantize(b, sums, std::span(&multiplier, 1), encoding, exact);
}

Value scales_of(Builder& b, const Quantization& quantization, int rank) {
  return b.constant(
      Array::copy(DType::Float32, parameter_shape(quantization, rank), quantization.scales.data()));
}

Value zero_points_of(Builder& b, const Quantization& quantization, int rank) {
  return b.constant(Array::from_integers(DType::Int32, parameter_shape(quantization, rank),
                                         quantization.zero_points));
}

Value dequantize(Builder& b, Value x, DType real) {
  if (is_float(x.dtype())) {
    return b.cast(x, real);
  }
  const std::shared_ptr<const Quantization> quantization = x.type().quantization;
  if (!quantization) {
    fail("{} has no scale to dequantise by", x.type().to_string());
  }
  Value steps = b.cast(x, real);
  if (std::ranges::any_of(quantization->zero_points, [](int64_t point) { return point != 0; })) {
    steps = b.sub(steps, b.cast(zero_points_of(b, *quantization, x.rank()), real));
  }
  return b.mul(steps, b.cast(scales_of(b, *quantization, x.rank()), real));
}

Value store_real(Builder& b, Value x, const Encoding& encoding) {
  return store_real_steps(b, b.div(x, encoding.scale), encoding, UnaryKind::RoundAway);
}

}  // namespace kiln
