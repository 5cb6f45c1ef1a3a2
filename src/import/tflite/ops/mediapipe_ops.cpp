// MediaPipe's custom ops. Their options are the 32-bit fields of TFLite's C structures.

#include <cstring>
#include <limits>

#include "import/tflite/ops/layers.h"
#include "import/tflite/ops/op_table.h"
#include "import/tflite/ops/windows.h"

namespace kiln::tflite {
namespace {

/// Padding and the strides, then for a pool the window and the activation. Width precedes height.
Options read_fields(const SourceOp& source, bool is_pool) {
  std::array<int32_t, 6> fields{};
  const size_t size = (is_pool ? 6 : 3) * sizeof(int32_t);
  if (source.custom_options().size() < size) {
    fail("its options have {} bytes, but need {}", source.custom_options().size(), size);
  }
  std::memcpy(fields.data(), source.custom_options().substr(0, size).data(), size);
  constexpr int32_t kSame = 1;
  const bool clamps = fields[5] > 0 && fields[5] <= static_cast<int>(Activation::Relu6);
  return {.activation = clamps ? static_cast<Activation>(fields[5]) : Activation::None,
          .valid_padding = fields[0] != kSame,
          .window = {1, fields[4], fields[3]},
          .strides = {1, fields[2], fields[1]}};
}

Value import_transpose_conv(Builder& b, const SourceOp& source) {
  const Value x = require_plain(source.input(0, 4));
  const Value filter = b.transpose(source.input(1, 4), {1, 2, 3, 0});
  const Options options = read_fields(source, false);
  Window window;
  Shape extents;
  for (int axis = 1; axis <= 2; ++axis) {
    const int64_t size = filter.dim(axis - 1).value();
    const int64_t stride = options.strides.at(axis);
    const Dim last = x.dim(axis) - 1;
    // MediaPipe takes the padding from the input's extent, where TensorFlow uses the output's.
    const Dim padding = options.valid_padding ? 0 : max(size - 1 - floor_mod(last, stride), 0);
    window.push_back({.size = size, .stride = stride, .before = floor_div(padding, 2)});
    extents.push_back((last * stride) + size - padding);
  }
  return add_bias(b, b.conv_transpose(x, filter, window, extents), source.input(2));
}

/// The second result is the first largest tap's number plus 0.1, as a float.
Values import_max_pool_with_argmax(Builder& b, const SourceOp& source) {
  const Value x = require_plain(source.input(0, 4));
  const Options options = read_fields(source, true);
  const Value lowest = b.scalar_like(x, std::numeric_limits<float>::lowest());
  const Values taps = window_taps(b, x, pool_window(options, x), lowest);
  Value largest = lowest;
  Value index = b.scalar_like(x, 0.1F);
  for (size_t tap = 0; tap < taps.size(); ++tap) {
    const Value is_larger = b.greater(taps[tap], largest);
    largest = b.select(is_larger, taps[tap], largest);
    index = b.select(is_larger, b.scalar_like(x, static_cast<float>(tap) + 0.1F), index);
  }
  return {activate(b, largest, source.activation()), index};
}

/// Puts each value at the tap that its index names, and zeros at the others.
Value import_max_unpooling(Builder& b, const SourceOp& source) {
  const Value x = require_plain(source.input(0, 4));
  const Options options = read_fields(source, true);
  const int64_t height = options.window[1];
  const int64_t width = options.window[2];
  if (options.window != options.strides || height < 1 || width < 1) {
    fail("the window must equal the strides, and be at least 1 by 1");
  }
  const Shape& shape = x.shape();
  const Shape spread{shape[0], shape[1], 1, shape[2], 1, shape[3]};
  const Value indices = b.reshape(b.cast(source.input(1, 4), DType::Int32), spread);
  const Value taps = b.reshape(b.iota(DType::Int32, height * width), {height, 1, width, 1});
  const Value placed = b.select(b.equal(indices, taps), b.reshape(x, spread), b.scalar_like(x, 0));
  return b.reshape(placed, {shape[0], shape[1] * height, shape[2] * width, shape[3]});
}

}  // namespace

OpRows mediapipe_ops() {
  return {
      {"Convolution2DTransposeBias", import_transpose_conv},
      {"MaxPoolingWithArgmax2D", import_max_pool_with_argmax},
      {"MaxUnpooling2D", import_max_unpooling},
  };
}

}  // namespace kiln::tflite
