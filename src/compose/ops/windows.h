#pragma once

// Sliding windows as TensorFlow and TFLite describe them, over x[batch, space..., channels].

#include "graph/builder.h"

namespace kiln {

enum class Padding : uint8_t { Valid, Same, Explicit };

/// Each list has an entry for each spatial axis, but for `amounts`.
struct WindowSpec {
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  /// Empty means ones.
  std::vector<int64_t> dilations;
  Padding padding = Padding::Valid;
  /// Under Explicit: the padding before and after each spatial axis in turn.
  std::vector<int64_t> amounts;
};

/// The spatial extents of filter[taps..., channels, outputs], which must be static.
std::vector<int64_t> filter_taps(Value filter);

/// The window of a convolution or a pool over an input of this shape.
Window make_window(const Shape& input, const WindowSpec& spec);

/// What each tap of `window` reads, as one [batch, outputs..., channels] tensor for each tap in
/// row-major order. Padding reads as `fill`, as in Builder::pad.
Values window_taps(Builder& b, Value x, const Window& window, Value fill = {});

}  // namespace kiln
