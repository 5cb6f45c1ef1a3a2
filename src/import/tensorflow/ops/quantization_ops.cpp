// TensorFlow's own quantisation, in which the real range of a tensor travels as two more tensors.

#include <cfloat>
#include <cmath>

#include "compose/quantized/fake_quant.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

/// The lowest and the highest integer that stand for a real number.
struct Levels {
  double lowest;
  double highest;

  double steps() const { return highest - lowest; }
};

Levels levels_of(int64_t bits, bool is_signed, bool narrow) {
  if (bits < 1 || bits > 62) {
    fail("cannot quantise to {} bits", bits);
  }
  const double count = std::ldexp(1.0, static_cast<int>(bits));
  return is_signed ? Levels{(-count / 2) + (narrow ? 1 : 0), (count / 2) - 1}
                   : Levels{0, count - 1};
}

Levels levels_of(DType dtype, bool narrow = false) {
  return levels_of(int64_t{8} * size_of(dtype), is_signed_integer(dtype), narrow);
}

/// The limits of the real range, shaped to broadcast against the tensor.
struct Range {
  Value lowest;
  Value highest;
};

/// Inputs 1 and 2, which are scalars unless the attribute `axis` names one.
Range range_of(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  Shape shape;
  if (const int64_t axis = node.integer("axis", -1); axis != -1) {
    shape.assign(x.rank() - normalize_axis(axis, x.rank()), 1);
    shape[0] = x.dim(axis);
  }
  return {b.reshape(node.input(1), shape), b.reshape(node.input(2), shape)};
}

std::string mode_of(const SourceNode& node) {
  std::string mode = node.text("mode", "MIN_COMBINED");
  if (mode != "MIN_COMBINED" && mode != "MIN_FIRST" && mode != "SCALED") {
    fail("there is no quantisation mode '{}'", mode);
  }
  return mode;
}

Value dequantize_to_float(Builder& b, const SourceNode& node) {
  const DType storage = node.input(0).dtype();
  const Value x = b.cast(node.input(0), DType::Float32);
  const Range range = range_of(b, node);
  const std::string mode = mode_of(node);
  if (mode == "SCALED") {
    const Levels levels = levels_of(storage, node.flag("narrow_range", false));
    const Value above = b.div(range.highest, levels.highest);
    return b.mul(x, levels.lowest == 0 ? above : b.max(b.div(range.lowest, levels.lowest), above));
  }
  const Levels levels = levels_of(storage);
  const Value scale = b.div(b.sub(range.highest, range.lowest), levels.steps());
  if (mode == "MIN_COMBINED") {
    return b.add(b.mul(b.sub(x, levels.lowest), scale), range.lowest);
  }
  // The range moves to a whole number of steps from zero.
  const Value moved = b.mul(b.unary(UnaryKind::RoundAway, b.div(range.lowest, scale)), scale);
  const Value start = b.select(b.equal(range.lowest, range.highest), range.lowest, moved);
  return b.add(b.mul(x, scale), b.sub(start, b.mul(scale, levels.lowest)));
}

Value dequantize(Builder& b, const SourceNode& node) {
  return b.cast(dequantize_to_float(b, node), node.dtype("dtype", DType::Float32));
}

Value round_by(Builder& b, const std::string& mode, Value x) {
  if (mode == "HALF_UP") {
    return b.unary(UnaryKind::Floor, b.add(x, 0.5));
  }
  if (mode != "HALF_TO_EVEN" && mode != "HALF_AWAY_FROM_ZERO") {
    fail("there is no rounding mode '{}'", mode);
  }
  return b.unary(mode == "HALF_TO_EVEN" ? UnaryKind::RoundEven : UnaryKind::RoundAway, x);
}

/// The most levels to a unit with which zero is level zero and both ends of `range` still fit.
Value symmetric_scale(Builder& b, const Range& range, const Levels& levels) {
  const auto fitting = [&](Value limit, double level) {
    return b.select(b.less(b.scalar_like(limit, 0), b.mul(limit, level)),
                    b.div(b.scalar_like(limit, level), limit), b.scalar_like(limit, FLT_MAX));
  };
  return b.min(fitting(range.lowest, levels.lowest), fitting(range.highest, levels.highest));
}

Range covered_range(Builder& b, Value scale, const Levels& levels) {
  return {b.div(b.scalar_like(scale, levels.lowest), scale),
          b.div(b.scalar_like(scale, levels.highest), scale)};
}

Value clamp_to(Builder& b, Value x, const Range& range) {
  return b.max(b.min(x, range.highest), range.lowest);
}

/// Widens the range to hold zero and to have a least width.
Range usable_range(Builder& b, const SourceNode& node) {
  const Range given = range_of(b, node);
  b.assert_all(b.less_equal(given.lowest, given.highest), "the range to quantise is reversed");
  const Value peak =
      b.max(b.unary(UnaryKind::Abs, given.lowest), b.unary(UnaryKind::Abs, given.highest));
  const Value width = b.mul(b.max(peak, 1), node.real("ensure_minimum_range", 0.01F));
  const Value lowest = b.min(given.lowest, 0);
  return {lowest, b.max(b.max(given.highest, b.add(lowest, width)), 0)};
}

Values quantize(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const DType storage = node.dtype("T");
  const std::string mode = mode_of(node);
  Levels levels = levels_of(storage);
  levels.lowest += mode == "SCALED" && node.flag("narrow_range", false) ? 1 : 0;
  const auto round = [&](Value real) {
    return round_by(b, node.text("round_mode", "HALF_AWAY_FROM_ZERO"), real);
  };
  Range range = usable_range(b, node);
  Value scale = b.div(b.scalar_like(x, levels.steps()), b.sub(range.highest, range.lowest));
  Value level;
  if (mode == "SCALED") {
    scale = symmetric_scale(b, range, levels);
    range = covered_range(b, scale, levels);
    level = round(b.mul(clamp_to(b, x, range), scale));
  } else if (mode == "MIN_FIRST") {
    level = b.sub(round(b.mul(x, scale)), b.sub(round(b.mul(range.lowest, scale)), levels.lowest));
  } else {
    level = round(b.add(b.mul(b.sub(clamp_to(b, x, range), range.lowest), scale), levels.lowest));
  }
  // The highest Int32 is not a Float32.
  level = b.clamp(b.cast(level, DType::Float64), levels.lowest, levels.highest);
  const Shape limits = node.integer("axis", -1) == -1 ? Shape() : node.input(1).shape();
  return {b.cast(level, storage), b.reshape(range.lowest, limits),
          b.reshape(range.highest, limits)};
}

Range observed_range(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  std::vector<int64_t> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != node.integer("axis", -1)) {
      axes.push_back(axis);
    }
  }
  return {b.reduce(Combiner::Min, x, axes, true), b.reduce(Combiner::Max, x, axes, true)};
}

/// The third version takes the number of bits as an input, and by default is given its range.
Value quantize_and_dequantize(Builder& b, const SourceNode& node) {
  const bool is_third = node.input_count() > 3;
  const int64_t bits = is_third ? b.require_integer(node.input(3), "the number of bits")
                                : node.integer("num_bits", 8);
  const Levels levels =
      levels_of(bits, node.flag("signed_input", true), node.flag("narrow_range", false));
  const bool is_given = node.flag("range_given", is_third);
  const Value scale =
      symmetric_scale(b, is_given ? range_of(b, node) : observed_range(b, node), levels);
  const Value x =
      is_given ? clamp_to(b, node.input(0), covered_range(b, scale, levels)) : node.input(0);
  return b.div(round_by(b, node.text("round_mode", "HALF_TO_EVEN"), b.mul(x, scale)), scale);
}

/// The range is in attributes, or in inputs that are scalars or have an entry for each channel.
Value fake_quant_op(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const Range range = node.input_count() > 1 ? Range{node.input(1), node.input(2)}
                                             : Range{b.scalar_like(x, node.real("min", -6)),
                                                     b.scalar_like(x, node.real("max", 6))};
  return fake_quant(b, x, range.lowest, range.highest, node.integer("num_bits", 8),
                    node.flag("narrow_range", false));
}

}  // namespace

OpRows quantization_ops() {
  return {
      {"Dequantize", dequantize},
      {"FakeQuantWithMinMaxArgs", fake_quant_op},
      {"FakeQuantWithMinMaxVars", fake_quant_op},
      {"FakeQuantWithMinMaxVarsPerChannel", fake_quant_op},
      {"QuantizeAndDequantizeV2", quantize_and_dequantize},
      {"QuantizeAndDequantizeV3", quantize_and_dequantize},
      {"QuantizeAndDequantizeV4", quantize_and_dequantize},
      {"QuantizeV2", quantize, "output output_min output_max"},
  };
}

}  // namespace kiln::tf
