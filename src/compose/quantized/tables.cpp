#include "compose/quantized/tables.h"

#include <algorithm>
#include <cmath>

#include "compose/quantized/fixed_point.h"

namespace kiln {
namespace {

constexpr int64_t kTableSize = 256;
constexpr int kInt16Lowest = -32768;
constexpr int kInt16Highest = 32767;

/// Every value of an 8-bit type, in the order of its bits.
Array all_values(DType dtype) {
  Array values(dtype, {kTableSize});
  for (int64_t bits = 0; bits < kTableSize; ++bits) {
    values.values<uint8_t>()[bits] = static_cast<uint8_t>(bits);
  }
  return values;
}

/// Steps back over changes of quantisation.
Value underlying(Value x) {
  while (x.node->is<op::Bitcast>() && x.node->inputs[0].dtype() == x.dtype() &&
         x.node->inputs[0].shape() == x.shape()) {
    x = x.node->inputs[0];
  }
  return x;
}

bool is_lookup(Value x) {
  const Node& node = *underlying(x).node;
  return node.is<op::Lookup>() && node.inputs[1].constant() != nullptr;
}

/// The tensor that indexes `x` if it is a lookup, and otherwise `x`.
Value index_of(Value x) {
  return underlying(is_lookup(x) ? underlying(x).node->inputs[0] : x);
}

/// What `x` is for each value of its index.
Value table_of(Builder& b, Value x) {
  const Array table =
      is_lookup(x) ? *underlying(x).node->inputs[1].constant() : all_values(x.dtype());
  return b.constant(table, x.type().quantization);
}

bool has_one_scale(Value x) {
  return !x.type().quantization || !x.type().quantization->per_axis();
}

/// The logistic function at 0, 1/24, 2/24 and so on, with 16 fractional bits. Each sample is moved
/// by half of the error that interpolation would make before the next one.
Array logistic_samples() {
  const auto exact = [](double position) { return 65536 / (1 + std::exp(-position / 24)); };
  Array samples(DType::Int32, {kTableSize});
  for (int i = 0; i < kTableSize; ++i) {
    const double error = exact(i + 0.5) - ((exact(i) + exact(i + 1)) / 2);
    samples.set_integer(i, i + 1 < kTableSize ? std::llround(exact(i) + (error / 2)) : 65535);
  }
  return samples;
}

/// x in units of 1 / (3 * 4096), as Int32. A scale of up to 2^`largest_exact` times 1/4096 takes a
/// shortcut in TFLite, which differs where it is only nearly a power of two.
Value to_logistic_units(Builder& b, Value x, int largest_exact) {
  const float scale = encoding_of(x).scale;
  const Value wide = b.cast(x, DType::Int32);
  if (const auto power = exact_log2(scale); power >= -12 && power <= largest_exact - 12) {
    return b.mul(wide, 3 << (power.value_or(0) + 12));
  }
  double multiplier = scale * 4096.0 * 3;
  int shift = 0;
  for (; multiplier <= kInt16Highest / 2.0 && shift <= 30; ++shift) {
    multiplier *= 2;
  }
  const Value product = b.mul(wide, std::min(std::floor(multiplier), 65535.0));
  return shift_right(b, b.add(product, std::floor(std::ldexp(1, shift - 1))), shift);
}

/// Interpolates the logistic samples at |position|, which has `bits` fractional bits. The result
/// has 16 more, and is `beyond` past the last sample.
Value interpolate_logistic(Builder& b, Value position, int bits, double beyond) {
  const Value samples = b.constant(logistic_samples());
  const Value magnitude = b.unary(UnaryKind::Abs, position);
  const Value whole = shift_right(b, magnitude, bits);
  const Value index = b.clamp(whole, 0, kTableSize - 2);
  const Value first = b.lookup(b.cast(index, DType::UInt8), samples);
  const Value second = b.lookup(b.cast(b.add(index, 1), DType::UInt8), samples);
  const Value fraction = b.logical_and(magnitude, b.scalar_like(position, (1 << bits) - 1));
  const Value inside = b.add(shift_left(b, first, bits), b.mul(fraction, b.sub(second, first)));
  return b.select(b.equal(whole, index), inside, b.scalar_like(position, beyond));
}

/// `upper` + `above` where the position is not negative, else `below` - `upper`, shifted.
Value mirror(Builder& b, Value position, Value upper, int above, int below, int shift) {
  const Value result = b.select(b.less(position, b.scalar_like(position, 0)),
                                b.sub(b.scalar_like(upper, below), upper), b.add(upper, above));
  return b.cast(shift_right(b, result, shift), DType::Int16);
}

}  // namespace

Value tabulate(Builder& b, Value x, FunctionRef<Value(Value)> function) {
  if (size_of(x.dtype()) != 1 || !has_one_scale(x)) {
    return function(x);
  }
  return b.lookup(index_of(x), function(table_of(b, x)));
}

Value extend_lookup(Builder& b, const Values& operands,
                    FunctionRef<Value(const Values&)> function) {
  const auto looked_up = std::ranges::find_if(operands, is_lookup);
  if (looked_up == operands.end()) {
    return function(operands);
  }
  const Value index = index_of(*looked_up);
  const auto is_scalar = [&](Value x) {
    return x.constant() != nullptr && x.constant()->size() == 1 && x.rank() <= index.rank();
  };
  const auto is_known = [&](Value x) {
    return is_scalar(x) || (index_of(x) == index && has_one_scale(x));
  };
  if (!std::ranges::all_of(operands, is_known)) {
    return function(operands);
  }
  Values tables;
  for (const Value x : operands) {
    tables.push_back(index_of(x) == index ? table_of(b, x) : b.reshape(x, {}));
  }
  return b.lookup(index, function(tables));
}

Value sample(Builder& b, Value x, const Encoding& output, FunctionRef<float(float)> function) {
  const Encoding input = encoding_of(x);
  if (input.dtype == DType::Int16) {
    Array samples = sample_int16<float>(input.scale, input.zero_point, output.scale, function);
    return b.cast(interpolate(b, b.cast(x, DType::Int32), std::move(samples)), output.dtype);
  }
  const Array inputs = all_values(input.dtype);
  Array table(output.dtype, {kTableSize});
  const float inverse_scale = 1 / output.scale;
  for (int64_t i = 0; i < kTableSize; ++i) {
    const float real = input.scale * static_cast<float>(inputs.integer_at(i) - input.zero_point);
    const double stored = double{std::round(function(real) * inverse_scale)} + output.zero_point;
    table.set_double(i, std::fmin(std::fmax(stored, output.lowest), output.highest));
  }
  return tabulate(b, x, [&](Value values) { return b.lookup(values, b.constant(table)); });
}

template <typename Real>
Array sample_int16(Real scale, int32_t zero_point, Real output_scale,
                   FunctionRef<Real(Real)> function) {
  constexpr int kIntervals = 512;
  const Real first = scale * static_cast<Real>(kInt16Lowest - zero_point);
  const Real last = scale * static_cast<Real>(kInt16Highest - zero_point);
  const Real interval = (last - first) / kIntervals;
  const Real inverse = 65536 / ((output_scale * kInt16Highest) - (output_scale * kInt16Lowest));
  const auto at = [&](int index) { return first + (static_cast<Real>(index) * interval); };
  const auto steps = [&](Real real) { return function(real) * inverse; };

  Array samples(DType::Int32, {kIntervals + 1});
  const auto set = [&](int index, double value) {
    samples.set_double(index, std::fmin(std::fmax(value, kInt16Lowest), kInt16Highest));
  };
  for (int i = 0; i < kIntervals; ++i) {
    // Half of the error at the interval's middle is taken off its start.
    const Real start = std::round(steps(at(i)));
    const Real interpolated = std::round((steps(at(i + 1)) + start) / 2);
    const Real error = interpolated - std::round(steps(at(i) + (interval / 2)));
    set(i, std::isfinite(error) ? start - std::round(error / 2) : start);
  }
  set(kIntervals, std::round(steps(last)));
  return samples;
}

template Array sample_int16<float>(float, int32_t, float, FunctionRef<float(float)>);
template Array sample_int16<double>(double, int32_t, double, FunctionRef<double(double)>);

Value interpolate(Builder& b, Value x, Array samples) {
  const Value table = b.constant(std::move(samples));
  const Value index = b.add(shift_right(b, x, 7), 256);
  const Value first = b.gather(table, index);
  const Value rise = b.sub(b.gather(table, b.add(index, 1)), first);
  const Value fraction = b.logical_and(x, b.scalar_like(x, 127));
  return b.add(first, shift_right(b, b.add(b.mul(rise, fraction), 64), 7));
}

Value logistic_int16(Builder& b, Value x) {
  const Value position = to_logistic_units(b, x, 0);
  const Value upper = interpolate_logistic(b, position, 9, 0x7FFF << 10);
  return mirror(b, position, upper, 1 << 9, (1 << 25) + (1 << 9) - 1, 10);
}

Value tanh_int16(Builder& b, Value x) {
  // tanh(x) = 2 logistic(2 x) - 1
  const Value position = to_logistic_units(b, x, 1);
  const Value upper = interpolate_logistic(b, position, 8, 0xFFFF << 8);
  return mirror(b, position, upper, (1 << 7) - (1 << 23), (1 << 23) + (1 << 7) - 1, 8);
}

std::optional<int> exact_log2(float scale) {
  const float power = std::log2(scale);
  if (!std::isfinite(power) || std::abs(power - std::round(power)) >= 1e-3F) {
    return std::nullopt;
  }
  return static_cast<int>(std::lround(power));
}

}  // namespace kiln
