#pragma once

// TFLite's kernels agree on four element types: Bool, Int32, Int64 and Float32. A value of any
// other type is held in one of those, and has its own type only as an input or output of the model.

#include "emit/tflite/writer.h"

namespace kiln::emit_tflite {

/// Int32 for the narrower integers, Int64 for UInt32 and for the bits of UInt64 and Complex64, and
/// Float32 for the narrower floats. Throws Error for Float64.
DType held_type(DType dtype);
/// Throws Error if the type is quantised.
Type held_type(const Type& type);

/// A tensor of any type in the form in which it is held, and the reverse.
Tensor hold(const Tensor& x);
Tensor release(const Tensor& held, DType dtype);

/// Wraps or rounds the result of arithmetic in a held type to the values that `dtype` has.
Tensor narrow(const Tensor& held, DType dtype);

// The graph's Cast and Bitcast, on held tensors.
Tensor cast_held(const Tensor& held, DType from, DType to);
Tensor bitcast_held(const Tensor& held, DType from, const Type& to);

}  // namespace kiln::emit_tflite
