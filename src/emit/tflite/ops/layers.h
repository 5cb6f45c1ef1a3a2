#pragma once

// Products and windows. graph/ops.h has their contracts. Each takes the shape of its result.

#include "emit/tflite/writer.h"
#include "graph/ops.h"

namespace kiln::emit_tflite {

Tensor matmul(const Tensor& a, const Tensor& b, const op::MatMul& matmul, const Shape& shape);
Tensor conv(const Tensor& x, const Tensor& filter, const op::Conv& conv, const Shape& shape);
/// `identity` is what the combiner gives for no values.
Tensor pool(const Tensor& x, const op::Pool& pool, const Tensor& identity, const Shape& shape);
Tensor resize(const Tensor& x, const op::Resize& resize);

}  // namespace kiln::emit_tflite
