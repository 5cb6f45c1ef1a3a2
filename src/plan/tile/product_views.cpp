#include "plan/tile/product_views.h"

namespace kiln::plan {
namespace {

/// a[group, image, outputs..., taps..., channel] over the image itself, and the filter as
/// b[group, taps..., channel, column].
void view_convolution(Kernel& kernel) {
  const op::Conv& conv = *kernel.anchor->as<op::Conv>();
  View& a = kernel.inputs[0];
  View& b = kernel.inputs[1];
  const Dim columns = floor_div(b.shape.back(), conv.groups);
  const int last = a.rank() - 1;
  for (int axis = 1; axis < last; ++axis) {
    const WindowAxis& window = conv.window[axis - 1];
    a.shape.insert(a.shape.end() - 1, window.size);
    a.strides.insert(a.strides.end() - 1, a.strides[axis] * window.dilation);
    a.shape[axis] = kernel.outputs[0].shape[axis];
    a.strides[axis] = a.strides[axis] * window.stride;
  }
  const auto lead_with_groups = [&](View& view, const Dim& inner) {
    const int axis = view.rank() - 1;
    view = with_axis_moved(with_axis_split(view, axis, conv.groups, inner), axis, 0);
  };
  lead_with_groups(a, Dim(b.shape.end()[-2]));
  lead_with_groups(b, columns);
  for (View* view : result_views(kernel)) {
    lead_with_groups(*view, columns);
  }
  kernel.tiling.batch_axes = 1;
  kernel.tiling.depth_axes = last;
}

/// Broadcasts both operands over the batch. Trailing batch axes along which b does not change
/// become row axes.
void view_matmul(Kernel& kernel) {
  broadcast_over_batch(kernel);
  View& b = kernel.inputs[1];
  int batch_axes = b.rank() - 2;
  for (; batch_axes > 0 && b.strides[batch_axes - 1] == 0; --batch_axes) {
    b.shape.erase(b.shape.begin() + batch_axes - 1);
    b.strides.erase(b.strides.begin() + batch_axes - 1);
  }
  kernel.tiling.batch_axes = batch_axes;
  kernel.tiling.depth_axes = 1;
}

void merge_batch_and_depth(Kernel& kernel, bool has_dense_runs) {
  Tiling& tiling = kernel.tiling;
  View& a = kernel.inputs[0];
  View& b = kernel.inputs[1];
  std::vector<View*> all = result_views(kernel);
  all.insert(all.end(), {&a, &b});
  tiling.batch_axes = merge_axes(all, 0, tiling.batch_axes);

  const int first = a.rank() - tiling.depth_axes;
  tiling.depth_axes = merge_axes({&a}, first, tiling.depth_axes);
  if (has_dense_runs && a.strides.back() != 1) {
    // A dot needs a dense run to read, even if that is a single channel.
    a.shape.emplace_back(1);
    a.strides.emplace_back(1);
    ++tiling.depth_axes;
  }
  // b's depth is evenly strided, so it can follow a's.
  View depth = b;
  merge_axes({&depth}, tiling.batch_axes, b.rank() - 1 - tiling.batch_axes);
  b = depth;
  for (int axis = first; axis < a.rank() - 1; ++axis) {
    const Dim inner = product(std::span(a.shape).subspan(axis + 1));
    b = with_axis_split(b, b.rank() - 2, a.shape[axis], inner);
  }
}

}  // namespace

void broadcast_over_batch(Kernel& kernel) {
  const Shape& result = kernel.outputs[0].shape;
  for (View& operand : kernel.inputs) {
    Shape shape(result.begin(), result.end() - 2);
    shape.insert(shape.end(), operand.shape.end() - 2, operand.shape.end());
    operand = broadcast(operand, shape);
  }
}

void view_as_product(Kernel& kernel, bool has_dense_runs) {
  if (kernel.anchor->is<op::Conv>()) {
    view_convolution(kernel);
  } else {
    view_matmul(kernel);
  }
  merge_batch_and_depth(kernel, has_dense_runs);
}

std::optional<Matrices> find_matrices(const Kernel& kernel, const Plan& plan) {
  const Tiling& tiling = kernel.tiling;
  const View& a = kernel.inputs[0];
  const View& b = kernel.inputs[1];
  const Buffer& buffer = plan.buffers[b.buffer];
  bool is_fixed = b.offset.is_constant() && is_static(b.strides);
  for (int axis = 0; axis < b.rank(); ++axis) {
    is_fixed = is_fixed &&
               (b.shape[axis].is_constant() || (axis < tiling.batch_axes && b.strides[axis] == 0));
  }
  if (!is_fixed || buffer.kind != Buffer::Kind::Weights || buffer.content.dtype() != b.dtype) {
    return std::nullopt;
  }
  const auto runs = std::span(b.shape).subspan(tiling.batch_axes, tiling.depth_axes - 1);
  Matrices matrices{
      .buffer = b.buffer,
      .starts = {b.offset.value() / size_of(b.dtype)},
      .runs = product(runs).value(),
      .run = b.shape.end()[-2].value(),
      .columns = b.shape.back().value(),
      .depth_stride = b.strides.end()[-2].value(),
      .column_stride = b.strides.back().value(),
      .has_plain_rows =
          a.strides.back() == 1 && is_static({a.shape.end() - tiling.depth_axes, a.shape.end()})};
  for (int axis = 0; axis < tiling.batch_axes; ++axis) {
    const int64_t stride = b.strides[axis].value();
    const int64_t extent = matrices.batch.emplace_back(stride == 0 ? 1 : b.shape[axis]).value();
    std::vector<int64_t> longer;
    for (const int64_t start : matrices.starts) {
      for (int64_t i = 0; i < extent; ++i) {
        longer.push_back(start + (i * stride));
      }
    }
    matrices.starts = std::move(longer);
  }
  return matrices;
}

void use_packed(Kernel& kernel, const Matrices& matrices, const View& packed) {
  View& b = kernel.inputs[1];
  Shape shape(b.shape.begin(), b.shape.begin() + kernel.tiling.batch_axes);
  Shape stored = matrices.batch;
  shape.push_back(packed.shape.back());
  stored.push_back(packed.shape.back());
  b = broadcast(dense_view(packed.buffer, packed.dtype, stored), shape);
  kernel.tiling.is_packed = true;
}

}  // namespace kiln::plan
