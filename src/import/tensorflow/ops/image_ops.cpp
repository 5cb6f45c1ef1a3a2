// Colour adjustments and projective warps.

#include "compose/ops/activations.h"
#include "compose/ops/indexing.h"
#include "compose/ops/slicing.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

/// A colour as its hue (in turns), its largest channel, and the spread of its channels.
struct Colour {
  Value hue;
  Value value;
  Value chroma;
};

Value where_positive(Builder& b, Value x, Value result) {
  const Value zero = b.scalar_like(x, 0);
  return b.select(b.less(zero, x), result, zero);
}

Value fractional_part(Builder& b, Value x) {
  return b.sub(x, b.unary(UnaryKind::Floor, x));
}

Colour from_rgb(Builder& b, Value image) {
  const Values rgb = unstack(b, image, -1, 3);
  const Value value = b.max(b.max(rgb[0], rgb[1]), rgb[2]);
  const Value chroma = b.sub(value, b.min(b.min(rgb[0], rgb[1]), rgb[2]));
  const auto near_channel = [&](int channel) {
    const Value lean = b.sub(rgb[(channel + 1) % 3], rgb[(channel + 2) % 3]);
    return b.add(b.div(lean, b.mul(chroma, 6)), channel / 3.0);
  };
  const Value hue = b.select(b.equal(rgb[0], value), near_channel(0),
                             b.select(b.equal(rgb[1], value), near_channel(1), near_channel(2)));
  return {where_positive(b, chroma, fractional_part(b, hue)), value, chroma};
}

Value saturation_of(Builder& b, const Colour& colour) {
  return where_positive(b, colour.value, b.div(colour.chroma, colour.value));
}

Value to_rgb(Builder& b, const Colour& colour) {
  const Value sector = b.mul(colour.hue, 6);
  const auto distance = [&](double from) { return b.unary(UnaryKind::Abs, b.sub(sector, from)); };
  const auto channel = [&](Value lack) {
    return b.sub(colour.value, b.mul(colour.chroma, b.clamp(lack, 0, 1)));
  };
  const Value red = channel(b.sub(b.scalar_like(sector, 2), distance(3)));
  const Value green = channel(b.sub(distance(2), 1));
  return b.stack({red, green, channel(b.sub(distance(4), 1))}, -1);
}

Value rgb_to_hsv(Builder& b, const SourceNode& node) {
  return widened(b, node.input(0), [&](Value image) {
    const Colour colour = from_rgb(b, image);
    return b.stack({colour.hue, saturation_of(b, colour), colour.value}, -1);
  });
}

Value hsv_to_rgb(Builder& b, const SourceNode& node) {
  return widened(b, node.input(0), [&](Value image) {
    const Values hsv = unstack(b, image, -1, 3);
    return to_rgb(b, {hsv[0], hsv[2], b.mul(hsv[1], hsv[2])});
  });
}

Value adjust_hue(Builder& b, const SourceNode& node) {
  return widened(b, node.input(0), [&](Value image) {
    Colour colour = from_rgb(b, image);
    colour.hue = fractional_part(b, b.add(colour.hue, node.input(1)));
    return to_rgb(b, colour);
  });
}

Value adjust_saturation(Builder& b, const SourceNode& node) {
  return widened(b, node.input(0), [&](Value image) {
    Colour colour = from_rgb(b, image);
    const Value saturation = b.clamp(b.mul(saturation_of(b, colour), node.input(1)), 0, 1);
    colour.chroma = b.mul(saturation, colour.value);
    return to_rgb(b, colour);
  });
}

Value adjust_contrast(Builder& b, const SourceNode& node) {
  return widened(b, node.input(0), [&](Value image) {
    const Value mean = b.reduce(Combiner::Mean, image, {-3, -2}, true);
    return b.add(b.mul(b.sub(image, mean), node.input(1)), mean);
  });
}

/// Brings a coordinate outside 0 .. extent - 1 back inside, as `fill_mode` asks.
Value fold_coordinate(Builder& b, const SourceNode& node, Value x, const Dim& extent) {
  const std::string mode = node.text("fill_mode", "CONSTANT");
  if (mode == "CONSTANT") {
    return x;
  }
  const Value length = b.from_dim(extent, x.dtype());
  const Value last = b.sub(length, 1);
  const Value is_before = b.less(x, b.scalar_like(x, 0));
  Value folded = x;
  if (mode == "REFLECT") {
    const Value period = b.mul(length, 2);
    const Value phase = b.binary(BinaryKind::FloorMod, x, period);
    folded = b.select(b.less(phase, length), phase, b.sub(b.sub(period, phase), 1));
  } else if (mode == "WRAP") {
    // TensorFlow counts the periods in steps of extent - 1, but moves by whole extents.
    const Value periods = b.unary(UnaryKind::Trunc, b.div(x, b.max(last, 1)));
    folded = b.sub(x, b.mul(length, b.sub(periods, b.cast(is_before, x.dtype()))));
  } else if (mode != "NEAREST") {
    fail("there is no fill mode '{}'", mode);
  }
  const Value is_outside = b.logical_or(is_before, b.less(last, x));
  return b.select(is_outside, b.max(b.min(folded, last), 0), x);
}

/// The pixels at whole coordinates [batch, height, width], or `fill` outside the image.
Value read_pixels(Builder& b, Value images, const Values& coordinates, Value fill) {
  const Value zero = b.scalar(DType::Float32, 0);
  Value inside = b.scalar(DType::Bool, 1);
  Values indices;
  for (int axis = 0; axis < 2; ++axis) {
    const Value x = coordinates[axis];
    const Value valid = b.logical_and(b.less_equal(zero, x),
                                      b.less(x, b.from_dim(images.dim(axis + 1), DType::Float32)));
    inside = b.logical_and(inside, valid);
    indices.push_back(b.cast(b.select(valid, x, zero), DType::Int32));
  }
  return b.select(b.expand_dims(inside, -1), b.gather_nd(images, b.stack(indices, -1), 1), fill);
}

Value read_bilinear(Builder& b, Value images, const Values& coordinates, Value fill) {
  const auto blend = [&](Value x, FunctionRef<Value(Value)> read) {
    const Value whole = b.unary(UnaryKind::Floor, x);
    const Value next = b.add(whole, 1);
    const Value near = b.mul(b.expand_dims(b.sub(next, x), -1), read(whole));
    return b.add(near, b.mul(b.expand_dims(b.sub(x, whole), -1), read(next)));
  };
  const Value blended = blend(coordinates[0], [&](Value row) {
    return blend(coordinates[1], [&](Value column) {
      return b.cast(read_pixels(b, images, {row, column}, fill), DType::Float32);
    });
  });
  return b.cast(blended, images.dtype());
}

/// Each output (x, y) reads ((t0 x + t1 y + t2) / k, (t3 x + t4 y + t5) / k), k = t6 x + t7 y + 1.
Value projective_transform(Builder& b, const SourceNode& node) {
  const Value images = node.input(0);
  const Shape size = b.to_dims(b.reshape(node.input(2), {2}), {.lower = 1});
  const Value transforms = b.broadcast(node.input(1), {images.dim(0), 8});
  const Values t = unstack(b, b.reshape(transforms, {images.dim(0), 1, 1, 8}), -1, 8);
  const Value fill =
      node.input_count() > 3 ? b.cast(node.input(3), images.dtype()) : zero_of(b, images);
  const Value y = iota_column(b, DType::Float32, size[0], 1);
  const Value x = b.iota(DType::Float32, size[1]);
  const auto linear = [&](int first) { return b.add(b.mul(t[first], x), b.mul(t[first + 1], y)); };
  const Value k = b.add(linear(6), 1);
  const Value row = fold_coordinate(b, node, b.div(b.add(linear(3), t[5]), k), images.dim(1));
  const Value column = fold_coordinate(b, node, b.div(b.add(linear(0), t[2]), k), images.dim(2));

  const std::string interpolation = node.text("interpolation");
  if (interpolation != "NEAREST" && interpolation != "BILINEAR") {
    fail("the interpolation must be NEAREST or BILINEAR, not '{}'", interpolation);
  }
  const Value warped =
      interpolation == "BILINEAR"
          ? read_bilinear(b, images, {row, column}, fill)
          : read_pixels(b, images,
                        {b.unary(UnaryKind::RoundAway, row), b.unary(UnaryKind::RoundAway, column)},
                        fill);
  return b.select(b.expand_dims(b.cast(k, DType::Bool), -1), warped, fill);
}

}  // namespace

OpRows image_ops() {
  return {
      {"AdjustContrastv2", adjust_contrast},
      {"AdjustHue", adjust_hue},
      {"AdjustSaturation", adjust_saturation},
      {"HSVToRGB", hsv_to_rgb},
      {"ImageProjectiveTransformV2", projective_transform},
      {"ImageProjectiveTransformV3", projective_transform},
      {"RGBToHSV", rgb_to_hsv},
  };
}

}  // namespace kiln::tf
