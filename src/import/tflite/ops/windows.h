#pragma once

#include "compose/ops/windows.h"
#include "import/tflite/file/options.h"

namespace kiln::tflite {

/// The window of these `sizes`, for two or three spatial axes, that the options describe.
inline WindowSpec window_spec(const Options& options, std::vector<int64_t> sizes) {
  const auto rank = std::ssize(sizes);
  return {.sizes = std::move(sizes),
          .strides = {options.strides.end() - rank, options.strides.end()},
          .dilations = {options.dilations.end() - rank, options.dilations.end()},
          .padding = options.valid_padding ? Padding::Valid : Padding::Same};
}

/// The window of a two-dimensional pool over `x`.
inline Window pool_window(const Options& options, Value x) {
  return make_window(x.shape(), window_spec(options, {options.window[1], options.window[2]}));
}

}  // namespace kiln::tflite
