#pragma once

#include <span>

#include "tools/quantize/network/network.h"

namespace kiln::quantizer {

/// A convolution or a dense layer as matrix products, one for each group of its channels. Each
/// output sums over the taps, and within those over the channels of its group.
struct Layer {
  Layer(const Network& network, const Step& step);

  /// Where the weights have that of an output for one place of its sum.
  int64_t index(int64_t output, int64_t place) const {
    return is_depthwise ? (place * outputs) + output : (output * depth()) + place;
  }
  int64_t depth() const { return height * width * group_channels; }
  int64_t group_outputs() const { return outputs / groups; }
  /// The channel of the input that an output reads at one place of its sum.
  int64_t channel(int64_t output, int64_t place) const {
    return (output / group_outputs() * group_channels) + (place % group_channels);
  }

  std::span<const float> weights;
  std::span<const float> bias;
  bool is_depthwise;
  int64_t outputs;
  int64_t groups = 1;
  int64_t group_channels;
  int64_t height = 1;
  int64_t width = 1;
};

/// Roughly, the multiplications and additions of one run of a step.
int64_t work_of(const Network& network, const Step& step);

}  // namespace kiln::quantizer
