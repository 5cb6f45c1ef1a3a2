#include <algorithm>

#include "import/tflite/ops/layers.h"
#include "import/tflite/ops/op_table.h"
#include "import/tflite/ops/windows.h"

namespace kiln::tflite {
namespace {

/// From TFLite's [outputs, height, width, channels].
Weights image_filter(Builder& b, Value x, Value stored) {
  Weights filter = weights_for(b, x, stored, 0);
  filter.values = b.transpose(filter.values, {1, 2, 3, 0});
  return filter;
}

/// Adds the bias, applies the activation and, for a quantised `x`, stores the result.
Value finish(Builder& b, const SourceOp& source, Value sums, Value x, const Weights& filter,
             Value bias) {
  if (is_quantized(x)) {
    const bool is_legacy = x.dtype() == DType::UInt8;
    return finish_quantized(b, source, sums, x, filter, bias,
                            is_legacy ? ScaleProduct::Float32 : ScaleProduct::Float64);
  }
  return activate(b, add_bias(b, sums, bias), source.activation());
}

Value hybrid_conv(Builder& b, Value x, const Weights& filter, Window window, int64_t groups,
                  bool asymmetric) {
  const DynamicQuantization images(b, x, 1, asymmetric);
  if (asymmetric) {
    // Each image has its own zero point, so padding is added before quantising.
    std::vector<Dim> before(x.rank());
    std::vector<Dim> after(x.rank());
    for (size_t axis = 0; axis < window.size(); ++axis) {
      before[axis + 1] = std::exchange(window[axis].before, 0);
      after[axis + 1] = std::exchange(window[axis].after, 0);
    }
    x = b.pad(x, before, after);
  }
  return images.restore(b.conv(images.quantize(x), filter.values, window, groups), filter,
                        {0, 1, 2});
}

Value convolve(Builder& b, const SourceOp& source, Value x, const Weights& filter,
               bool always_asymmetric) {
  const Dim& channels = x.dim(-1);
  const int64_t per_group = filter.values.dim(-2).value();
  const int64_t groups = channels.is_constant() && per_group > 0 ? channels.value() / per_group : 1;
  const Window window =
      make_window(x.shape(), window_spec(source.options(), filter_taps(filter.values)));
  Value sums;
  if (filter.is_quantized() && !is_quantized(x)) {
    const bool scales_differ =
        std::ranges::count(filter.scales, filter.scales[0]) != std::ssize(filter.scales);
    sums =
        hybrid_conv(b, x, filter, window, groups, always_asymmetric || scales_differ || groups > 1);
  } else {
    sums = b.conv(x, filter.values, window, groups);
  }
  return finish(b, source, sums, x, filter, source.optional_input(2));
}

Value import_conv_2d(Builder& b, const SourceOp& source) {
  const Value x = source.input(0, 4);
  return convolve(b, source, x, image_filter(b, x, source.input(1, 4)), false);
}

Value import_depthwise(Builder& b, const SourceOp& source) {
  const Value x = source.input(0, 4);
  const Value stored = source.input(1, 4);
  Weights filter = weights_for(b, x, stored, 3);
  filter.values = b.reshape(filter.values, {stored.dim(1), stored.dim(2), 1, stored.dim(3)});
  return convolve(b, source, x, filter, true);
}

Value import_conv_3d(Builder& b, const SourceOp& source) {
  const Value x = source.input(0, 5);
  return convolve(b, source, x, weights_for(b, x, require_plain(source.input(1, 5)), 4), false);
}

/// Input 0 is the result's shape, which need not be one that a convolution would turn into x's.
Value convolve_transposed(Builder& b, const SourceOp& source, Value x, const Weights& filter) {
  const Shape shape = b.to_dims(source.input(0), {.lower = 0});
  if (std::ssize(shape) != x.rank()) {
    fail("the output shape {} must have {} entries", shape_string(shape), x.rank());
  }
  const Window window =
      make_window(shape, window_spec(source.options(), filter_taps(filter.values)));
  const Shape extents(shape.begin() + 1, shape.end() - 1);
  Value sums;
  if (filter.is_quantized() && !is_quantized(x)) {
    // Outputs meet different numbers of taps, so the zero point is taken off before the sum.
    const DynamicQuantization images(b, x, 1, true);
    const Value taps = b.cast(filter.values, x.dtype());
    sums = images.restore_steps(b.conv_transpose(images.steps(x), taps, window, extents), filter);
  } else {
    sums = b.conv_transpose(x, filter.values, window, extents);
  }
  return finish(b, source, sums, x, filter, source.optional_input(3));
}

Value import_transpose_conv(Builder& b, const SourceOp& source) {
  const Value x = source.input(2, 4);
  return convolve_transposed(b, source, x, image_filter(b, x, source.input(1, 4)));
}

Value import_conv_3d_transpose(Builder& b, const SourceOp& source) {
  const Value x = source.input(2, 5);
  const Value filter = b.transpose(require_plain(source.input(1, 5)), {0, 1, 2, 4, 3});
  return convolve_transposed(b, source, x, weights_for(b, x, filter, 4));
}

}  // namespace

OpRows convolution_ops() {
  return {
      {"CONV_2D", import_conv_2d},
      {"CONV_3D", import_conv_3d},
      {"CONV_3D_TRANSPOSE", import_conv_3d_transpose},
      {"DEPTHWISE_CONV_2D", import_depthwise},
      {"TRANSPOSE_CONV", import_transpose_conv},
  };
}

}  // namespace kiln::tflite
