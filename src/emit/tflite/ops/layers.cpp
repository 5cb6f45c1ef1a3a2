#include "emit/tflite/ops/layers.h"

#include <algorithm>
#include <numeric>

#include "emit/tflite/ops/arithmetic.h"
#include "emit/tflite/ops/indexing.h"
#include "emit/tflite/ops/integer_functions.h"
#include "emit/tflite/ops/movement.h"
#include "emit/tflite/ops/reductions.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

constexpr size_t kMostMatMulAxes = 5;
/// The kernels keep these in 16 bits.
constexpr int64_t kLongestStep = 32767;

Tensor with_unit_axis(const Tensor& x, int axis) {
  Shape shape = x.shape;
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Tensor swap_last_axes(const Tensor& x, bool swaps) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  if (swaps) {
    std::swap(order[x.rank() - 1], order[x.rank() - 2]);
  }
  return transpose(x, order);
}

/// Every layer is written with a bias, which one that follows it may replace.
Tensor zero_bias(Writer& writer, const Dim& outputs) {
  if (outputs.is_constant()) {
    return writer.constant(Array(DType::Float32, {outputs.value()}));
  }
  return broadcast(writer.scalar(DType::Float32, 0), {outputs});
}

/// TFLite multiplies only float matrices.
Tensor integer_matmul(const Tensor& a, const Tensor& b, const op::MatMul& matmul) {
  const Tensor left = with_unit_axis(swap_last_axes(a, matmul.transpose_a), a.rank());
  const Tensor right = with_unit_axis(swap_last_axes(b, matmul.transpose_b), b.rank() - 2);
  const Tensor products = left * right;
  return reduce(products, {Combiner::Sum, {products.rank() - 2}});
}

/// A stack of matrices as one for each matrix of a result of this shape, along a single axis.
Tensor as_one_stack(const Tensor& x, const Shape& shape) {
  Shape full = shape;
  std::copy(x.shape.end() - 2, x.shape.end(), full.end() - 2);
  Shape merged = around_axis(full, static_cast<int>(full.size()) - 2);
  return reshape(broadcast(x, full), merged);
}

bool is_valid_padding(const Window& window) {
  return std::ranges::all_of(
      window, [](const WindowAxis& axis) { return axis.before == 0 && axis.after == 0; });
}

bool is_same_padding(const Window& window, const Shape& input) {
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis same = window[i];
    same.pad_same(input[i + 1]);
    // The XNNPACK of TensorFlow 2.19 pads wrongly where the windows leave gaps.
    if (same.span() < same.stride || same.before != window[i].before ||
        same.output_extent(input[i + 1]) != window[i].output_extent(input[i + 1])) {
      return false;
    }
  }
  return true;
}

/// Whether the kernels can pad like this themselves.
bool has_named_padding(const Window& window, const Shape& input) {
  return is_valid_padding(window) || is_same_padding(window, input);
}

Tensor pad_for(const Tensor& x, const Window& window, const Tensor& fill) {
  op::Pad amounts{PadMode::Constant, Shape(x.rank()), Shape(x.rank())};
  for (size_t i = 0; i < window.size(); ++i) {
    amounts.before[i + 1] = window[i].before;
    amounts.after[i + 1] = window[i].after;
  }
  return pad(x, amounts, fill);
}

/// The input of a windowed op, padded with `fill` unless the op can do that, and the op's options.
std::pair<Tensor, OperatorOptions> prepare_window(const Tensor& x, const Window& window,
                                                  const Tensor& fill) {
  OperatorOptions options;
  const size_t first = options.window.size() - window.size();
  for (size_t i = 0; i < window.size(); ++i) {
    if (std::max(window[i].stride, window[i].dilation) > kLongestStep) {
      fail("TFLite takes strides and dilations of at most {}", kLongestStep);
    }
    options.window[first + i] = static_cast<int32_t>(window[i].size);
    options.strides[first + i] = static_cast<int32_t>(window[i].stride);
    options.dilations[first + i] =
        static_cast<int32_t>(window[i].size > 1 ? window[i].dilation : 1);
  }
  options.valid_padding = is_valid_padding(window) || !is_same_padding(window, x.shape);
  return {options.valid_padding ? pad_for(x, window, fill) : x, options};
}

/// The window and the result's shape for an input that has been given a height of 1.
template <typename Windowed>
std::pair<Windowed, Shape> with_unit_height(Windowed op, Shape shape) {
  op.window.insert(op.window.begin(), WindowAxis{});
  shape.insert(shape.begin() + 1, 1);
  return {std::move(op), std::move(shape)};
}

Tensor conv_group_by_group(const Tensor& x, const Tensor& filter, const op::Conv& grouped,
                           Shape shape) {
  const int last = x.rank() - 1;
  const Dim inputs = floor_div(x.shape.back(), grouped.groups);
  const Dim outputs = shape.back() = floor_div(shape.back(), grouped.groups);
  Tensors parts;
  for (int64_t group = 0; group < grouped.groups; ++group) {
    const Tensor part = slice_axis(x, last, inputs * group, inputs);
    parts.push_back(
        conv(part, slice_axis(filter, last, outputs * group, outputs), {grouped.window, 1}, shape));
  }
  return concat(parts, last);
}

/// Pools one axis after another, by combining a slice for each tap.
Tensor pool_by_slices(const Tensor& x, const op::Pool& pool, const Tensor& identity,
                      const Shape& shape) {
  Tensor result = pad_for(x, pool.window, identity);
  for (int axis = 1; axis + 1 < x.rank(); ++axis) {
    const WindowAxis& window = pool.window[axis - 1];
    const Tensor input = result;
    for (int64_t tap = 0; tap < window.size; ++tap) {
      const Tensor part =
          slice_axis(input, axis, tap * window.dilation, shape[axis], window.stride);
      result = tap == 0 ? part : combine(pool.combiner, result, part);
    }
  }
  return result;
}

/// A sum over windows, divided by how many of their taps are not padding.
Tensor mean_by_sums(const Tensor& x, const Window& window, const Shape& shape) {
  const auto one_plane = [](Shape full) {
    full.front() = full.back() = 1;
    return full;
  };
  const op::Pool sum{Combiner::Sum, window};
  const Tensor sums = pool(x, sum, like(x, 0), shape);
  const Tensor counts =
      pool(broadcast(like(x, 1), one_plane(x.shape)), sum, like(x, 0), one_plane(shape));
  return is_float(x.dtype) ? sums / counts
                           : integer_function(BinaryKind::Div, x.dtype, sums, counts);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, const op::MatMul& matmul, const Shape& shape) {
  Writer& writer = *a.writer;
  if (product(a.shape) == 0) {
    return broadcast(like(a, 0), shape);
  }
  if (!is_float(a.dtype)) {
    return reshape(integer_matmul(a, b, matmul), shape);
  }
  if (b.constant && b.constant->size() == product(std::span(b.shape).last(2))) {
    const Tensor weights =
        swap_last_axes(reshape(b, Shape(b.shape.end() - 2, b.shape.end())), !matmul.transpose_b);
    const Tensor rows = swap_last_axes(a, matmul.transpose_a);
    const Type type{a.dtype, Shape(shape.end() - a.rank(), shape.end())};
    return reshape(
        writer.write(Builtin::FULLY_CONNECTED, {rows, weights, zero_bias(writer, shape.back())},
                     type, {.keep_dims = a.rank() > 2}),
        shape);
  }
  const OperatorOptions options{.transpose_a = matmul.transpose_a,
                                .transpose_b = matmul.transpose_b};
  if (shape.size() <= kMostMatMulAxes) {
    return writer.write(Builtin::BATCH_MATMUL, {a, b}, {a.dtype, shape}, options);
  }
  const Type merged{a.dtype, around_axis(shape, static_cast<int>(shape.size()) - 2)};
  return reshape(writer.write(Builtin::BATCH_MATMUL,
                              {as_one_stack(a, shape), as_one_stack(b, shape)}, merged, options),
                 shape);
}

Tensor conv(const Tensor& x, const Tensor& filter, const op::Conv& conv, const Shape& shape) {
  Writer& writer = *x.writer;
  if (!is_float(x.dtype)) {
    fail("TFLite cannot convolve plain integers");
  }
  if (conv.window.size() > 3) {
    fail("TFLite convolves at most 3 axes, not {}", conv.window.size());
  }
  if (conv.window.size() < 2) {
    const auto [taller, taller_shape] = with_unit_height(conv, shape);
    const Tensor image = with_unit_axis(x, 1);
    return reshape(emit_tflite::conv(image, with_unit_axis(filter, 0), taller, taller_shape),
                   shape);
  }
  if (conv.window.size() == 3 && conv.groups > 1) {
    return conv_group_by_group(x, filter, conv, shape);
  }
  const auto [input, options] = prepare_window(x, conv.window, like(x, 0));
  const auto write = [&](Builtin code, const Tensor& weights) {
    return writer.write(code, {input, weights, zero_bias(writer, shape.back())}, {x.dtype, shape},
                        options);
  };
  if (conv.window.size() == 3) {
    return write(Builtin::CONV_3D, filter);
  }
  if (conv.groups > 1 && filter.shape[2] == 1) {
    return write(Builtin::DEPTHWISE_CONV_2D,
                 reshape(filter, {1, filter.shape[0], filter.shape[1], filter.shape[3]}));
  }
  return write(Builtin::CONV_2D, transpose(filter, {3, 0, 1, 2}));
}

Tensor pool(const Tensor& x, const op::Pool& pool, const Tensor& identity, const Shape& shape) {
  if (pool.window.size() < 2) {
    const auto [taller, taller_shape] = with_unit_height(pool, shape);
    return reshape(emit_tflite::pool(with_unit_axis(x, 1), taller, identity, taller_shape), shape);
  }
  const auto is_dense = [](const WindowAxis& axis) { return axis.span() == axis.size; };
  const bool has_kernel =
      is_float(x.dtype) && pool.window.size() == 2 && std::ranges::all_of(pool.window, is_dense);
  if (pool.combiner == Combiner::Mean && !(has_kernel && has_named_padding(pool.window, x.shape))) {
    return mean_by_sums(x, pool.window, shape);
  }
  if (!has_kernel || pool.combiner == Combiner::Min) {
    return pool_by_slices(x, pool, identity, shape);
  }
  if (pool.combiner == Combiner::Sum) {
    op::Pool mean{Combiner::Mean, pool.window};
    double taps = 1;
    for (WindowAxis& axis : mean.window) {
      axis.before = axis.after = 0;
      taps *= static_cast<double>(axis.size);
    }
    return emit_tflite::pool(pad_for(x, pool.window, identity), mean, identity, shape) * taps;
  }
  const auto [input, options] = prepare_window(x, pool.window, identity);
  const bool is_max = pool.combiner == Combiner::Max;
  return x.writer->write(is_max ? Builtin::MAX_POOL_2D : Builtin::AVERAGE_POOL_2D, {input},
                         {x.dtype, shape}, options);
}

Tensor resize(const Tensor& x, const op::Resize& resize) {
  Writer& writer = *x.writer;
  const bool is_bilinear = resize.kind == ResizeKind::Bilinear;
  if (is_bilinear && resize.align_corners && resize.half_pixel) {
    fail("TFLite cannot resize with both aligned corners and half-pixel centres");
  }
  if (!is_float(x.dtype)) {
    // The kernel takes no wide integers, but can say which row and which column to read.
    Tensor result = x;
    for (const int axis : {1, 2}) {
      op::Resize line = resize;
      line.height = axis == 1 ? resize.height : resize.width;
      line.width = 1;
      const Tensor all = cast(iota(writer, x.shape[axis]), DType::Float32);
      const Tensor read = emit_tflite::resize(reshape(all, {1, x.shape[axis], 1, 1}), line);
      result = take(result, cast(reshape(read, {line.height}), DType::Int32), axis);
    }
    return result;
  }
  return writer.write(is_bilinear ? Builtin::RESIZE_BILINEAR : Builtin::RESIZE_NEAREST_NEIGHBOR,
                      {x, writer.sizes({resize.height, resize.width})},
                      {x.dtype, {x.shape[0], resize.height, resize.width, x.shape[3]}},
                      {.align_corners = resize.align_corners, .half_pixel = resize.half_pixel});
}

}  // namespace kiln::emit_tflite
