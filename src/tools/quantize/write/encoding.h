#pragma once

#include <span>

#include "tools/quantize/network/network.h"

namespace kiln::quantizer {

/// How activations are held, from the narrowest on.
enum class Width : uint8_t { Int8, Int16, Float };

/// real = scale * (stored - zero_point), unless the width is Float.
struct Encoding {
  Width width = Width::Float;
  float scale = 1;
  int32_t zero_point = 0;

  /// For a range that holds zero. Only 8 bits have a zero point.
  static Encoding spanning(Range range, Width width);
  /// The one that kernels prescribe for results within 0 to 1, or -1 to 1.
  static Encoding prescribed(Range range, Width width);

  DType dtype() const;
  /// `tensor` with this type.
  TensorRecord applied_to(TensorRecord tensor) const;
  /// Rounds and saturates.
  Array encode(std::span<const float> values) const;

  auto operator<=>(const Encoding&) const = default;
};

}  // namespace kiln::quantizer
