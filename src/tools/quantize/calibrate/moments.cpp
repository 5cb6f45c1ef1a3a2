#include "tools/quantize/calibrate/moments.h"

#include <algorithm>

#include "support/integers.h"

namespace kiln::quantizer {
namespace {

constexpr int64_t kLargestBlock = 256;

/// Where the window for one pixel of the result begins, along the height or the width.
int64_t window_start(const Step& step, int axis, int64_t taps, int64_t pixel, const Array& input,
                     const Array& output) {
  const int64_t stride = step.options.strides[axis];
  const int64_t reach =
      ((output.shape()[axis] - 1) * stride) + ((taps - 1) * step.options.dilations[axis]) + 1;
  const int64_t padding =
      step.options.valid_padding ? 0 : std::max<int64_t>(reach - input.shape()[axis], 0);
  return (pixel * stride) - (padding / 2);
}

void read_window(const Layer& layer, const Step& step, int64_t pixel, const Array& input,
                 const Array& output, std::vector<float>& window) {
  const std::span<const float> values = input.values<float>();
  if (step.code() == Builtin::FULLY_CONNECTED) {
    std::ranges::copy(values.subspan(pixel * layer.depth(), layer.depth()), window.begin());
    return;
  }
  const std::vector<int64_t>& from = input.shape();
  const std::vector<int64_t>& to = output.shape();
  const int64_t image = pixel / (to[1] * to[2]);
  const int64_t top = window_start(step, 1, layer.height, pixel / to[2] % to[1], input, output);
  const int64_t left = window_start(step, 2, layer.width, pixel % to[2], input, output);
  for (int64_t tap = 0; tap < layer.height * layer.width; ++tap) {
    const int64_t y = top + (tap / layer.width * step.options.dilations[1]);
    const int64_t x = left + (tap % layer.width * step.options.dilations[2]);
    const bool is_inside = y >= 0 && y < from[1] && x >= 0 && x < from[2];
    const int64_t start = ((((image * from[1]) + y) * from[2]) + x) * from[3];
    for (int64_t group = 0; group < layer.groups; ++group) {
      for (int64_t i = 0; i < layer.group_channels; ++i) {
        window[(group * layer.depth()) + (tap * layer.group_channels) + i] =
            is_inside ? values[start + (group * layer.group_channels) + i] : 0;
      }
    }
  }
}

}  // namespace

Moments::Moments(const Layer& layer, int64_t windows_per_run) : windows_per_run_(windows_per_run) {
  const int64_t size = ceil_div(layer.depth(), ceil_div(layer.depth(), kLargestBlock));
  for (int64_t group = 0; group < layer.groups; ++group) {
    for (int64_t first = 0; first < layer.depth(); first += size) {
      const int64_t count = std::min(size, layer.depth() - first);
      blocks_.push_back(
          {group, first, count, {}, std::vector<double>(count), std::vector<float>(count * count)});
    }
  }
}

void Moments::add(const Layer& layer, const Step& step, const Array& input, const Array& output) {
  const int64_t pixels = output.size() / layer.outputs;
  const int64_t taken = std::min(pixels, windows_per_run_);
  std::vector<float> window(layer.groups * layer.depth());
  for (int64_t i = 0; i < taken; ++i) {
    // One from each of as many equal parts.
    const int64_t first = i * pixels / taken;
    const int64_t pixel =
        first + static_cast<int64_t>(generator_() % (((i + 1) * pixels / taken) - first));
    read_window(layer, step, pixel, input, output, window);
    add_window(window, layer.depth());
  }
}

void Moments::add_window(const std::vector<float>& window, int64_t depth) {
  std::array<float, kLargestBlock> moved{};
  for (Block& block : blocks_) {
    const float* values = &window[(block.group * depth) + block.first];
    if (count_ == 0) {
      block.origin.assign(values, values + block.size);
    }
    for (int64_t i = 0; i < block.size; ++i) {
      moved[i] = values[i] - block.origin[i];
      block.sums[i] += moved[i];
    }
    for (int64_t i = 0; i < block.size; ++i) {
      float* __restrict row = &block.products[i * block.size];
      const float factor = moved[i];
      for (int64_t j = i; j < block.size; ++j) {
        row[j] += factor * moved[j];
      }
    }
  }
  ++count_;
}

double Moments::mean(const Block& block, int64_t i) const {
  return block.origin[i] + (block.sums[i] / static_cast<double>(count_));
}

double Moments::covariance(const Block& block, int64_t i, int64_t j) const {
  const auto count = static_cast<double>(count_);
  return (block.products[(i * block.size) + j] - (block.sums[i] * block.sums[j] / count)) / count;
}

}  // namespace kiln::quantizer
