#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "emit/tflite/file/file.h"

namespace kiln::quantizer {

using emit_tflite::Builtin;

/// Of real numbers.
struct Range {
  float lowest = -INFINITY;
  float highest = INFINITY;
};

/// What TFLite's integer kernel for an op can do.
struct OpTraits {
  enum class Role : uint8_t {
    /// There is no kernel, or none that is accurate.
    Float,
    /// A product with constant weights, and a bias.
    Layer,
    /// Each operand and the result have a scale of their own.
    Arithmetic,
    /// The operands and the result have one scale.
    Move,
  };
  enum Flags : uint8_t {
    /// It has no kernel for 16 bits.
    OnlyBytes = 1,
    /// Scaling a channel of its operand by a positive number scales that of its result.
    KeepsChannels = 2,
    /// A move whose result lies between the values that it has read.
    Rounds = 4,
  };

  Builtin code;
  Role role = Role::Float;
  /// A bit for each input that holds data, and not indices or sizes.
  uint32_t data = ~0U;
  int flags = 0;
  /// Beyond this, a result of 8 bits no longer depends on the operand.
  Range telling;
  /// Where the kernel prescribes the result's scale.
  std::optional<Range> result;
};

OpTraits traits_of(Builtin code);

}  // namespace kiln::quantizer
