#pragma once

// Ops that take or give positions. graph/ops.h has their contracts.

#include "emit/tflite/writer.h"
#include "graph/ops.h"

namespace kiln::emit_tflite {

/// The Int32 vector 0, 1, ..., extent - 1.
Tensor iota(Writer& writer, const Dim& extent);
/// As TensorFlow's GatherV2.
Tensor take(const Tensor& data, const Tensor& indices, int axis, int batch_axes = 0);
Tensor gather(const Tensor& data, const Tensor& indices, const op::Gather& gather);
Tensor scatter(const Tensor& base, const Tensor& indices, const Tensor& updates, Combiner combiner);
Tensor non_zero(const Tensor& condition, const Dim& count);
Tensor first_equal(const Tensor& x);
Tensors top_k(const Tensor& x, const Dim& k);

}  // namespace kiln::emit_tflite
