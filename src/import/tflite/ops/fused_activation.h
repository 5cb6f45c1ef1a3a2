#pragma once

#include "compose/quantized/encoding.h"
#include "import/tflite/file/options.h"

namespace kiln::tflite {

/// The encoding, within the activation's range.
Encoding limited_by(const Encoding& encoding, Activation activation);
/// Whether the activation only limits the range, and so can be part of an encoding.
bool is_clamp(Activation activation);

/// Applies any activation to plain numbers.
Value activate(Builder& b, Value x, Activation activation);

}  // namespace kiln::tflite
