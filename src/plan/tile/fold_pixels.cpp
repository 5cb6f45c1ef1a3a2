#include "plan/tile/fold_pixels.h"

#include <algorithm>
#include <bit>

namespace kiln::plan {
namespace {

bool has_dense_pixels(const View& view) {
  return view.strides.back() == 1 && view.strides.end()[-2] == view.shape.back();
}

/// Whether it is a constant for each channel.
bool is_by_channel(const View& view, const Plan& plan) {
  const Buffer& buffer = plan.buffers[view.buffer];
  return buffer.kind == Buffer::Kind::Weights && buffer.content.dtype() == view.dtype &&
         view.offset.is_constant() && view.strides.back() == 1 &&
         std::all_of(view.strides.begin(), view.strides.end() - 1,
                     [](const Dim& stride) { return stride == 0; });
}

bool can_fold(const View& view, const Plan& plan) {
  const bool is_uniform = view.strides.back() == 0 && view.strides.end()[-2] == 0;
  return is_uniform || has_dense_pixels(view) || is_by_channel(view, plan);
}

/// Has each run of `channels` elements of a dense constant `count` times.
Array repeat_channels(const View& view, const Plan& plan, int64_t runs, int64_t count) {
  const int64_t channels = view.shape.back().value();
  const int64_t bytes = channels * size_of(view.dtype);
  const std::byte* from = plan.buffers[view.buffer].content.data() + view.offset.value();
  Array repeated(view.dtype, {runs * count * channels});
  for (int64_t i = 0; i < runs * count; ++i) {
    std::copy_n(from + (i / count * bytes), bytes, repeated.data() + (i * bytes));
  }
  return repeated;
}

void fold_view(View& view, Plan& plan, int64_t count) {
  Shape shape = view.shape;
  shape.end()[-2] = floor_div(shape.end()[-2], count);
  shape.back() = shape.back() * count;
  if (is_by_channel(view, plan)) {
    view = broadcast(plan.add_weights(repeat_channels(view, plan, 1, count)), shape);
    return;
  }
  view.shape = shape;
  view.strides.end()[-2] = view.strides.end()[-2] * count;
}

/// Each pixel's copy of the filter lies one stride further along the window.
Array widen_filter(const View& filter, const Plan& plan, int64_t stride, int64_t count) {
  std::vector<int64_t> shape = static_extents(filter.shape);
  const int64_t taps = shape.end()[-3];
  const int64_t channels = shape.end()[-2];
  const int64_t bytes = shape.back() * size_of(filter.dtype);
  const int64_t wide_taps = shape.end()[-3] = taps + ((count - 1) * stride);
  shape.back() *= count;
  Array wide(filter.dtype, shape);
  const std::byte* from = plan.buffers[filter.buffer].content.data() + filter.offset.value();
  for (int64_t row = 0; row * bytes < filter.bytes().value(); ++row) {
    const int64_t place =
        (row / (taps * channels) * wide_taps * channels) + (row % (taps * channels));
    for (int64_t pixel = 0; pixel < count; ++pixel) {
      const int64_t to = ((place + (pixel * stride * channels)) * count) + pixel;
      std::copy_n(from + (row * bytes), bytes, wide.data() + (to * bytes));
    }
  }
  return wide;
}

}  // namespace

void fold_pixels(Kernel& kernel, Plan& plan, const Options& options) {
  const auto* original = kernel.anchor != nullptr ? kernel.anchor->as<op::Conv>() : nullptr;
  if (original == nullptr || options.favours_size || options.choices.folded == 0 ||
      options.choices.winograd > 0) {
    return;
  }
  View& image = kernel.inputs[0];
  View& filter = kernel.inputs[1];
  const Multiply multiply = options.target.multiply_for(filter.dtype);
  const Shape& result = kernel.outputs[0].shape;
  const Dim& width = result.end()[-2];
  if ((multiply.depth == 1 && !multiply.widens()) || !width.is_constant() ||
      kernel.outputs[0].size() == 0 || filter.size() == 0) {
    return;
  }
  auto count =
      static_cast<int64_t>(std::bit_floor<uint64_t>(multiply.lanes / result.back().value()));
  while (count > 1 && width.value() % count != 0) {
    count /= 2;
  }
  op::Conv conv = *original;
  WindowAxis& axis = conv.window.back();
  const bool is_depthwise = kernel.algorithm == Algorithm::Window;
  const bool suits = is_depthwise ? axis.stride == 1 : conv.groups == 1 && axis.dilation == 1;
  const std::vector<View*> results = result_views(kernel);
  if (count <= 1 || !suits || !has_dense_pixels(image) ||
      !std::ranges::all_of(results, [&](const View* view) { return can_fold(*view, plan); })) {
    return;
  }

  if (is_depthwise) {
    // Wide pixels start at every pixel of the image, and so overlap.
    Shape shape = filter.shape;
    const int64_t taps = filter.size().value() / shape.back().value();
    shape.back() = image.shape.back() = shape.back() * count;
    image.shape.end()[-2] = image.shape.end()[-2] - (count - 1);
    filter = dense_view(plan.add_weights(repeat_channels(filter, plan, taps, count)).buffer,
                        filter.dtype, shape);
    conv.groups *= count;
  } else {
    filter = plan.add_weights(widen_filter(filter, plan, axis.stride, count));
    axis.size += (count - 1) * axis.stride;
  }
  axis.stride *= count;
  std::ranges::for_each(results, [&](View* view) { fold_view(*view, plan, count); });
  const Node& anchor = *kernel.anchor;
  Node& folded = *plan.graph.body.nodes.emplace_back(
      std::make_unique<Node>(std::move(conv), anchor.inputs, anchor.name));
  folded.types = anchor.types;
  kernel.anchor = &folded;
}

}  // namespace kiln::plan
