#include "plan/tile/tile_window.h"

#include <algorithm>

#include "plan/tile/pack_weights.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

/// Each line of the filter becomes dots, and each vector of channels a panel.
void pack_filter(Kernel& kernel, Plan& plan, int64_t taps, int64_t line) {
  const Multiply& multiply = kernel.tiling.multiply;
  const View& filter = kernel.inputs[1];
  const int64_t channels = filter.shape.back().value();
  const Packing packing{.runs = taps / line,
                        .run = line,
                        .dot_width = multiply.depth,
                        .columns = channels,
                        .depth_stride = channels,
                        .column_stride = 1,
                        .panel = multiply.lanes,
                        .lanes = multiply.lanes};
  const Array packed =
      pack_weights(plan.buffers[filter.buffer].content, {filter.offset.value()}, packing);
  kernel.inputs[1] = plan.add_weights(packed);
  kernel.tiling.is_packed = true;
}

/// Each column of the filter becomes dots instead, and each two vectors of channels a panel.
void pack_filter_by_columns(Kernel& kernel, Plan& plan, const Window& window) {
  const Multiply& multiply = kernel.tiling.multiply;
  const View& filter = kernel.inputs[1];
  const int64_t channels = filter.shape.back().value();
  const int64_t height = window[0].size;
  const int64_t width = window[1].size;
  const std::byte* from = plan.buffers[filter.buffer].content.data() + filter.offset.value();
  Array turned(filter.dtype, {width, height, channels});
  for (int64_t tap = 0; tap < height * width; ++tap) {
    std::copy_n(from + (tap * channels), channels,
                turned.data() + (((tap % width * height) + (tap / width)) * channels));
  }
  const int64_t panel = int64_t{kernel.tiling.vectors} * multiply.lanes;
  kernel.inputs[1] = plan.add_weights(pack_weights(
      turned, {0}, {width, height, multiply.depth, channels, channels, 1, panel, panel}));
  kernel.tiling.is_packed = true;
}

int64_t most_pixels(const Target& target, int vectors, bool is_float32) {
  if (target.is_scalar() && !is_float32) {
    return 4;  // Of one channel each.
  }
  if (target.vector_registers <= 8) {
    return 3;
  }
  const int sums = target.vector_registers / vectors;
  if (sums <= 8) {
    return 4;
  }
  return sums >= 32 ? 14 : 8;
}

}  // namespace

int64_t tile_window(Kernel& kernel, Plan& plan, const Options& options) {
  const auto* conv = kernel.anchor->as<op::Conv>();
  const Window& window = conv != nullptr ? conv->window : kernel.anchor->as<op::Pool>()->window;
  int64_t taps = 1;
  for (const WindowAxis& axis : window) {
    taps *= axis.size;
  }
  // As many pixels as the registers hold beside a line of the filter, in tiles of even width.
  const Dim& width = kernel.outputs[0].shape.end()[-2];
  const DType filter = conv != nullptr ? kernel.inputs[1].dtype : DType::Float32;
  // Bytes that are widened or zipped come by the half register, which makes two of sums.
  const bool is_doubled = filter == DType::Int16 || (filter == DType::Int8 && options.target.zips);
  // A target with lane operands loads two registers of floats at once, if it has enough.
  const bool is_float32 = kernel.anchor->types[0].dtype == DType::Float32;
  const bool loads_pairs = options.target.has_lane_operands && !options.target.is_cramped();
  kernel.tiling.vectors = is_doubled || (is_float32 && loads_pairs) ? 2 : 1;
  const int64_t most = most_pixels(options.target, kernel.tiling.vectors, is_float32);
  const int64_t even = width.is_constant() && width != 0
                           ? ceil_div(width.value(), ceil_div(width.value(), most))
                           : most / 2;
  kernel.tiling.rows = options.choices.rows.value_or(even);
  // Going down many lines keeps the processor from fetching ahead. With a vector that is part of a
  // cache line, it would also fetch that line twice.
  const int64_t height = std::max<int64_t>(estimate(kernel.outputs[0].shape.end()[-3]), 1);
  int64_t lines = options.target.vector_bytes >= kCacheLine ? 2 : 1;
  lines = options.favours_size ? ceil_div(height, 2 * ceil_div(height, 16)) : lines;
  kernel.tiling.block = options.choices.block.value_or(window.size() > 1 ? lines : 1);
  if (is_doubled) {
    kernel.tiling.multiply = *options.target.find_dot(filter);
    if (filter == DType::Int8) {
      pack_filter_by_columns(kernel, plan, window);
    }
  } else if (filter == DType::Int8) {
    kernel.tiling.multiply = *options.target.find_dot(DType::Int8);
    pack_filter(kernel, plan, taps, window.back().size);
    // Each pixel of a line waits for the one before it. Registers hold every turn of three dots.
    if (!options.favours_size && window.size() == 2 && window[0].size <= 3 &&
        window[1].size <= kernel.tiling.multiply.depth && window[1].dilation == 1) {
      kernel.tiling.lines_at_once = window[0].size;
    }
  }
  return taps;
}

}  // namespace kiln::plan
