#pragma once

// How TFLite ends a quantised convolution or dense layer.

#include <vector>

#include "compose/quantized/layers.h"
#include "import/tflite/flow/source_op.h"

namespace kiln::tflite {

/// Where TFLite multiplies the input's scale by the weights'.
enum class ScaleProduct : uint8_t { Float32, Float64 };

/// Adds the bias to the integer `sums` of a layer over `x`, and stores them as the op's output.
Value finish_quantized(Builder& b, const SourceOp& source, Value sums, Value x,
                       const Weights& weights, Value bias, ScaleProduct product);

}  // namespace kiln::tflite
