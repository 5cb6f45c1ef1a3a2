#include "compose/quantized/layers.h"

#include <algorithm>
#include <numeric>

#include "support/limits.h"

namespace kiln {
namespace {

constexpr double kInt8Lowest = -128;
constexpr double kInt8Highest = 127;

}  // namespace

Weights weights_for(Builder& b, Value x, Value stored, int output_axis) {
  if (!is_quantized(stored)) {
    if (is_quantized(x) || is_float(x.dtype()) != is_float(stored.dtype())) {
      fail("weights of type {} with no scale do not suit an input of type {}",
           name_of(stored.dtype()), name_of(x.dtype()));
    }
    return {.values = b.cast(stored, x.dtype())};
  }
  const Quantization& quantization = *stored.type().quantization;
  if (quantization.per_axis() && quantization.axis != normalize_axis(output_axis, stored.rank())) {
    fail("the weights have scales along axis {}, but their outputs lie along axis {}",
         quantization.axis, normalize_axis(output_axis, stored.rank()));
  }
  if (is_float(x.dtype())) {
    if (size_of(stored.dtype()) != 1) {
      fail("a float input needs float or 8-bit weights, not {}", name_of(stored.dtype()));
    }
    // Older converters wrote symmetric signed weights under the unsigned type.
    return {.values = with_zero_point(b, b.bitcast(stored, DType::Int8), 0),
            .scales = quantization.scales};
  }
  if (!is_quantized(x)) {
    fail("quantised weights need a float or quantised input, not {}", x.type().to_string());
  }
  const std::vector<int64_t>& zero_points = quantization.zero_points;
  if (std::ranges::count(zero_points, zero_points[0]) != std::ssize(zero_points)) {
    fail("the weights' zero points differ between outputs");
  }
  return {.values = with_zero_point(b, stored, zero_points[0]), .scales = quantization.scales};
}

Weights stack_weights(Builder& b, Value x, const Values& matrices) {
  Values parts;
  std::vector<float> scales;
  for (const Value matrix : matrices) {
    Weights part = weights_for(b, x, matrix, 0);
    if (part.scales.size() == 1) {
      const int64_t rows = matrix.dim(0).value();
      if (rows > current_limits().tensor_bytes / size_of(DType::Float32)) {
        fail_past(&Limits::tensor_bytes, fmt::format("a scale for each of {} rows", rows));
      }
      part.scales.resize(rows, float{part.scales[0]});
    }
    scales.insert(scales.end(), part.scales.begin(), part.scales.end());
    parts.push_back(part.values);
  }
  return {.values = b.concat(parts, 0), .scales = std::move(scales)};
}

Value add_bias(Builder& b, Value x, Value bias) {
  if (!bias) {
    return x;
  }
  const Value addend = is_float(x.dtype()) ? dequantize(b, bias) : bias;
  return b.add(x, b.reshape(b.cast(addend, x.dtype()), {x.dim(-1)}));
}

DynamicQuantization::DynamicQuantization(Builder& b, Value x, int first_axis, bool asymmetric)
    : b_(b) {
  std::vector<int64_t> axes(x.rank() - normalize_axis(first_axis, x.rank()));
  std::iota(axes.begin(), axes.end(), x.rank() - std::ssize(axes));
  // An input of zeros gives zeros under any scale.
  const auto or_one = [&](Value range) {
    return b.select(b.equal(range, b.scalar_like(range, 0)), b.scalar_like(range, 1), range);
  };
  if (!asymmetric) {
    const Value peak = or_one(b.reduce(Combiner::Max, b.unary(UnaryKind::Abs, x), axes, true));
    scale_ = b.div(peak, kInt8Highest);
    inverse_ = b.div(b.scalar_like(x, kInt8Highest), peak);
    return;
  }
  const Value lowest = b.cast(b.min(b.reduce(Combiner::Min, x, axes, true), 0), DType::Float64);
  const Value highest = b.cast(b.max(b.reduce(Combiner::Max, x, axes, true), 0), DType::Float64);
  const Value step = b.div(or_one(b.sub(highest, lowest)), kInt8Highest - kInt8Lowest);
  const Value zero_point = b.sub(b.scalar_like(step, kInt8Highest), b.div(highest, step));
  zero_point_ = b.cast(b.unary(UnaryKind::RoundAway, zero_point), x.dtype());
  scale_ = b.cast(step, x.dtype());
  inverse_ = b.div(b.scalar_like(x, 1), scale_);
}

Value DynamicQuantization::rounded(Value x) const {
  Value stored = b_.mul(x, inverse_);
  if (zero_point_) {
    stored = b_.add(stored, zero_point_);
  }
  return b_.unary(UnaryKind::RoundAway, b_.clamp(stored, kInt8Lowest, kInt8Highest));
}

Value DynamicQuantization::quantize(Value x) const {
  return with_zero_point(b_, b_.cast(rounded(x), DType::Int8), 0);
}

Value DynamicQuantization::steps(Value x) const {
  return zero_point_ ? b_.sub(rounded(x), zero_point_) : rounded(x);
}

Value DynamicQuantization::restore(Value sums, const Weights& weights,
                                   const std::vector<int64_t>& summed_axes) const {
  sums = without_zero_point(sums, [&] {
    const Value wide = b_.cast(weights.values, DType::Int32);
    // A batch of matrices has its own totals for each, which the rows of `sums` share.
    return b_.expand_dims(b_.reduce(Combiner::Sum, wide, summed_axes, false), -2);
  });
  return restore_steps(b_.cast(sums, scale_.dtype()), weights);
}

Value DynamicQuantization::multiply(Value x, const NarrowMatrix& matrix,
                                    const Weights& weights) const {
  if (!weights.is_quantized()) {
    // As unsigned bytes, which x86 multiplies, one correction serves for both offsets.
    const Value raised = b_.cast(b_.sub(rounded(x), kInt8Lowest), DType::UInt8);
    const Value zero = b_.sub(zero_point_ ? zero_point_ : b_.scalar_like(x, 0), kInt8Lowest);
    const Value sums = matrix.product(b_, with_zero_point(b_, raised, 0));
    return b_.mul(b_.sub(sums, b_.mul(zero, matrix.totals(b_))), scale_);
  }
  const Value sums = without_zero_point(matrix.integer_product(b_, quantize(x)),
                                        [&] { return matrix.integer_totals(b_); });
  return restore_steps(b_.cast(sums, scale_.dtype()), weights);
}

Value DynamicQuantization::without_zero_point(Value sums, FunctionRef<Value()> totals) const {
  return zero_point_ ? b_.sub(sums, b_.mul(b_.cast(zero_point_, DType::Int32), totals())) : sums;
}

Value DynamicQuantization::restore_steps(Value sums, const Weights& weights) const {
  const Value scales =
      b_.constant(Array::copy(DType::Float32, {std::ssize(weights.scales)}, weights.scales.data()));
  return b_.mul(b_.mul(sums, scales), scale_);
}

Value real_product(Builder& b, Value x, const Weights& weights, bool asymmetric, bool transposed) {
  if (!weights.is_quantized()) {
    return b.matmul(x, weights.values, false, transposed);
  }
  const DynamicQuantization rows(b, x, -1, asymmetric);
  return rows.restore(b.matmul(rows.quantize(x), weights.values, false, transposed), weights,
                      {transposed ? -1 : -2});
}

}  // namespace kiln
