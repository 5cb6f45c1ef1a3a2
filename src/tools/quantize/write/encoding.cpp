#include "tools/quantize/write/encoding.h"

#include <algorithm>

namespace kiln::quantizer {

Encoding Encoding::spanning(Range range, Width width) {
  // Products of such scales must still be normal numbers. Zeros alone can have any.
  constexpr float kLeastSpan = 1e-9F;
  const float span = range.highest - range.lowest;
  if (width == Width::Float) {
    return {};
  }
  if (span < kLeastSpan) {
    return spanning({-1, 1}, width);
  }
  if (width == Width::Int16) {
    return {width, std::max(-range.lowest, range.highest) / INT16_MAX};
  }
  const float scale = span / UINT8_MAX;
  return {width, scale, INT8_MIN + static_cast<int32_t>(std::lround(-range.lowest / scale))};
}

Encoding Encoding::prescribed(Range range, Width width) {
  if (width == Width::Int8) {
    return {width, (range.highest - range.lowest) / 256, range.lowest < 0 ? 0 : INT8_MIN};
  }
  return width == Width::Int16 ? Encoding{width, 0x1p-15} : Encoding();
}

DType Encoding::dtype() const {
  return std::array{DType::Int8, DType::Int16, DType::Float32}[static_cast<size_t>(width)];
}

TensorRecord Encoding::applied_to(TensorRecord tensor) const {
  tensor.dtype = dtype();
  tensor.quantization =
      width == Width::Float ? std::nullopt : std::optional(Quantization{{scale}, {zero_point}});
  return tensor;
}

Array Encoding::encode(std::span<const float> values) const {
  const double highest = width == Width::Int8 ? INT8_MAX : INT16_MAX;
  Array stored(dtype(), {std::ssize(values)});
  for (int64_t i = 0; i < stored.size(); ++i) {
    const double steps = std::isnan(values[i]) ? 0 : std::round(double{values[i]} / scale);
    stored.set_double(i, std::clamp(steps + zero_point, -highest - 1, highest));
  }
  return stored;
}

}  // namespace kiln::quantizer
