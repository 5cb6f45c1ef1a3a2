#pragma once

// TFLite's own elementwise ops, for operands of any rank. These align at their last axis, and each
// extent is the result's or the constant 1.

#include "emit/tflite/writer.h"

namespace kiln::emit_tflite {

/// A scalar of the same element type.
Tensor like(const Tensor& x, double value);
/// The shape that two operands broadcast to.
Shape common_shape(const Shape& a, const Shape& b);

/// An op whose result has the type of its operands.
Tensor apply(Builtin code, const Tensor& x, OperatorOptions options = {});
Tensor combine(Builtin code, const Tensor& a, const Tensor& b);
Tensor compare(Builtin code, const Tensor& a, const Tensor& b);
Tensor select(const Tensor& condition, const Tensor& if_true, const Tensor& if_false);
Tensor cast(const Tensor& x, DType dtype);
/// The same bytes under another type.
Tensor bitcast(const Tensor& x, const Type& type);

Tensor operator-(const Tensor& x);
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor operator+(const Tensor& a, double b);
Tensor operator-(const Tensor& a, double b);
Tensor operator*(const Tensor& a, double b);

// These two also take Bool.
Tensor minimum(const Tensor& a, const Tensor& b);
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor absolute(const Tensor& x);
Tensor equal(const Tensor& a, const Tensor& b);
Tensor less(const Tensor& a, const Tensor& b);
Tensor is_negative(const Tensor& x);

}  // namespace kiln::emit_tflite
