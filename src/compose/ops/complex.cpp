#include "compose/ops/complex.h"

namespace kiln {
namespace {

Value part(Builder& b, Value z, int index) {
  if (!is_complex(z)) {
    fail("expected a complex64 tensor, not {}", z.type().to_string());
  }
  return b.squeeze(b.slice_axis(b.bitcast(z, DType::Float32), -1, index, 1), {-1});
}

/// The parts as Float64, whose squares cannot overflow.
Values wide_parts(Builder& b, Value z) {
  return {b.cast(real_part(b, z), DType::Float64), b.cast(imaginary_part(b, z), DType::Float64)};
}

Value dot(Builder& b, const Values& x, const Values& y) {
  return b.add(b.mul(x[0], y[0]), b.mul(x[1], y[1]));
}

Value divide(Builder& b, Value dividend, Value divisor) {
  const Values x = wide_parts(b, dividend);
  const Values y = wide_parts(b, divisor);
  const Value norm = dot(b, y, y);
  const Value cross = b.sub(b.mul(x[1], y[0]), b.mul(x[0], y[1]));
  return make_complex(b, b.cast(b.div(dot(b, x, y), norm), DType::Float32),
                      b.cast(b.div(cross, norm), DType::Float32));
}

}  // namespace

Value real_part(Builder& b, Value z) {
  return part(b, z, 0);
}

Value imaginary_part(Builder& b, Value z) {
  return part(b, z, 1);
}

Value make_complex(Builder& b, Value real, Value imaginary) {
  if (real.dtype() != DType::Float32 || imaginary.dtype() != DType::Float32) {
    fail("complex numbers must have float32 parts, not {} and {}", name_of(real.dtype()),
         name_of(imaginary.dtype()));
  }
  if (real.shape() != imaginary.shape()) {
    // Only the shape of this sum is used.
    const Shape shape = b.add(real, imaginary).shape();
    real = b.broadcast(real, shape);
    imaginary = b.broadcast(imaginary, shape);
  }
  return b.bitcast(b.stack({real, imaginary}, -1), DType::Complex64);
}

Value map_parts(Builder& b, Value x, FunctionRef<Value(Value)> linear) {
  if (!is_complex(x)) {
    return linear(x);
  }
  const Value real = linear(real_part(b, x));
  return make_complex(b, real, linear(imaginary_part(b, x)));
}

Value bilinear(Builder& b, Value x, Value y, FunctionRef<Value(Value, Value)> product) {
  if (!is_complex(x)) {
    return product(x, y);
  }
  const Values left{real_part(b, x), imaginary_part(b, x)};
  const Values right{real_part(b, y), imaginary_part(b, y)};
  const Value real = b.sub(product(left[0], right[0]), product(left[1], right[1]));
  return make_complex(b, real, b.add(product(left[0], right[1]), product(left[1], right[0])));
}

Value arithmetic(Builder& b, BinaryKind kind, Value x, Value y) {
  if (!is_complex(x) || !is_complex(y)) {
    return b.binary(kind, x, y);
  }
  switch (kind) {
    case BinaryKind::Add:
    case BinaryKind::Sub:
      return b.bitcast(b.binary(kind, b.bitcast(x, DType::Float32), b.bitcast(y, DType::Float32)),
                       DType::Complex64);
    case BinaryKind::Mul:
      return bilinear(b, x, y, [&](Value left, Value right) { return b.mul(left, right); });
    case BinaryKind::Div:
      return divide(b, x, y);
    default:
      fail("this operation does not take complex numbers");
  }
}

Value conjugate(Builder& b, Value x) {
  return is_complex(x)
             ? make_complex(b, real_part(b, x), b.unary(UnaryKind::Neg, imaginary_part(b, x)))
             : x;
}

Value complex_abs(Builder& b, Value z) {
  const Values parts = wide_parts(b, z);
  return b.cast(b.unary(UnaryKind::Sqrt, dot(b, parts, parts)), DType::Float32);
}

Value complex_angle(Builder& b, Value z) {
  return b.binary(BinaryKind::Atan2, imaginary_part(b, z), real_part(b, z));
}

Value from_polar(Builder& b, Value radius, Value angle) {
  return make_complex(b, b.mul(radius, b.unary(UnaryKind::Cos, angle)),
                      b.mul(radius, b.unary(UnaryKind::Sin, angle)));
}

}  // namespace kiln
