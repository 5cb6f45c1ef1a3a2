#pragma once

// Reductions along whole axes. graph/ops.h has their contracts.

#include "emit/tflite/writer.h"
#include "graph/ops.h"

namespace kiln::emit_tflite {

/// Two values by Sum, Product, Min or Max.
Tensor combine(Combiner combiner, const Tensor& a, const Tensor& b);

Tensor reduce(const Tensor& x, const op::Reduce& reduce);
Tensor arg_reduce(const Tensor& x, const op::ArgReduce& reduce);
/// `identity` is what the combiner gives for no values.
Tensor scan(const Tensor& x, const op::Scan& scan, const Tensor& identity);
Tensor softmax(const Tensor& x, bool logarithm);
Tensor layer_norm(const Tensor& x, float epsilon);

}  // namespace kiln::emit_tflite
