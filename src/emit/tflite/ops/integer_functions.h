#pragma once

#include "emit/tflite/writer.h"
#include "graph/ops.h"

namespace kiln::emit_tflite {

// The graph's Unary and Binary on held integers or truth values of type `dtype`, spelled out
// where TFLite has no op for them.
Tensor integer_function(UnaryKind kind, DType dtype, const Tensor& x);
Tensor integer_function(BinaryKind kind, DType dtype, const Tensor& a, const Tensor& b);

/// Held values of type `dtype` as numbers that TFLite's comparisons put in the same order.
Tensor in_signed_order(const Tensor& x, DType dtype);

}  // namespace kiln::emit_tflite
