#pragma once

// Arithmetic on Complex64 tensors, spelled out on their Float32 parts. Operands broadcast.

#include "graph/builder.h"

namespace kiln {

inline bool is_complex(Value x) {
  return x.dtype() == DType::Complex64;
}

Value real_part(Builder& b, Value z);
Value imaginary_part(Builder& b, Value z);
Value make_complex(Builder& b, Value real, Value imaginary);

/// Applies a function that is linear over the reals, such as a sum, to both parts. A real `x` goes
/// to the function as it is.
Value map_parts(Builder& b, Value x, FunctionRef<Value(Value)> linear);

/// A product that is linear in each operand, such as Mul or MatMul, of real or complex operands.
Value bilinear(Builder& b, Value x, Value y, FunctionRef<Value(Value, Value)> product);

/// Builder::binary for operands of any type. Complex ones take Add, Sub, Mul and Div.
Value arithmetic(Builder& b, BinaryKind kind, Value x, Value y);

/// Leaves real tensors as they are.
Value conjugate(Builder& b, Value x);
Value complex_abs(Builder& b, Value z);
Value complex_angle(Builder& b, Value z);
Value from_polar(Builder& b, Value radius, Value angle);

}  // namespace kiln
