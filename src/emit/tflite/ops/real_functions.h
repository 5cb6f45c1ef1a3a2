#pragma once

#include "emit/tflite/writer.h"
#include "graph/ops.h"

namespace kiln::emit_tflite {

// The graph's Unary and Binary on Float32, spelled out where TFLite has no op for them.
Tensor real_function(UnaryKind kind, const Tensor& x);
Tensor real_function(BinaryKind kind, const Tensor& a, const Tensor& b);

/// `x`, but NaN wherever `witness` is. The two have one shape, and elsewhere `code`, which is
/// MINIMUM or MAXIMUM, prefers `x`.
Tensor with_nan_of(const Tensor& witness, const Tensor& x, Builtin code);

}  // namespace kiln::emit_tflite
