#pragma once

// Reductions along whole axes. graph/ops.h has their contracts.

#include "emit/tflite/writer.h"
#include "graph/ops.h"

namespace kiln::emit_tflite {

/// Two values by Sum, Product, Min or Max. The last two may pass over NaN, here and in `reduce`.
Tensor combine(Combiner combiner, const Tensor& a, const Tensor& b);

Tensor reduce(const Tensor& x, const op::Reduce& reduce);
/// By Min or Max. `identity` is what the combiner gives for no values.
Tensor reduce_to_extreme(const Tensor& x, const op::Reduce& by, const Tensor& identity);
Tensor arg_reduce(const Tensor& x, const op::ArgReduce& reduce);
/// `identity` is what the combiner gives for no values.
Tensor scan(const Tensor& x, const op::Scan& scan, const Tensor& identity);
Tensor softmax(const Tensor& x, bool logarithm);
Tensor layer_norm(const Tensor& x, float epsilon);

}  // namespace kiln::emit_tflite
