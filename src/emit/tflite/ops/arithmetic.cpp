#include "emit/tflite/ops/arithmetic.h"

#include <algorithm>

#include "emit/tflite/ops/movement.h"

namespace kiln::emit_tflite {
namespace {

/// The highest rank that every elementwise kernel takes.
constexpr size_t kMostAxes = 4;

/// The operands' shapes and then the result's, with neighbouring axes merged where each operand
/// has both or neither.
std::vector<Shape> merge_axes(const Tensors& operands, const Shape& shape) {
  std::vector<Shape> merged(operands.size() + 1);
  std::vector<bool> previous;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) {
      continue;
    }
    std::vector<bool> has_axis;
    for (const Tensor& operand : operands) {
      const size_t missing = shape.size() - operand.shape.size();
      has_axis.push_back(axis >= missing && operand.shape[axis - missing] != 1);
    }
    has_axis.push_back(true);
    for (size_t i = 0; i < merged.size(); ++i) {
      if (has_axis != previous) {
        merged[i].emplace_back(1);
      }
      merged[i].back() = merged[i].back() * (has_axis[i] ? shape[axis] : 1);
    }
    previous = has_axis;
  }
  return merged;
}

Tensor elementwise(Builtin code, Tensors operands, DType dtype) {
  Writer& writer = *operands[0].writer;
  Shape shape;
  for (const Tensor& operand : operands) {
    shape = common_shape(shape, operand.shape);
  }
  if (shape.size() <= kMostAxes) {
    return writer.write(code, operands, {dtype, shape});
  }
  const std::vector<Shape> merged = merge_axes(operands, shape);
  const bool fits = merged.back().size() <= kMostAxes;
  const Shape written = fits ? merged.back() : Shape{product(shape)};
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = reshape(operands[i], merged[i]);
    if (!fits) {
      operands[i] = reshape(broadcast(operands[i], merged.back()), written);
    }
  }
  return reshape(writer.write(code, operands, {dtype, written}), shape);
}

}  // namespace

Tensor like(const Tensor& x, double value) {
  return x.writer->scalar(x.dtype, value);
}

Shape common_shape(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  std::transform(shorter.rbegin(), shorter.rend(), shape.rbegin(), shape.rbegin(),
                 [](const Dim& other, const Dim& own) { return own == 1 ? other : own; });
  return shape;
}

Tensor apply(Builtin code, const Tensor& x, OperatorOptions options) {
  return x.writer->write(code, {x}, x.type(), std::move(options));
}

Tensor combine(Builtin code, const Tensor& a, const Tensor& b) {
  return elementwise(code, {a, b}, a.dtype);
}

Tensor compare(Builtin code, const Tensor& a, const Tensor& b) {
  return elementwise(code, {a, b}, DType::Bool);
}

Tensor select(const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  return elementwise(Builtin::SELECT_V2, {condition, if_true, if_false}, if_true.dtype);
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype == dtype) {
    return x;
  }
  return x.writer->write(Builtin::CAST, {x}, {dtype, x.shape});
}

Tensor bitcast(const Tensor& x, const Type& type) {
  if (x.dtype == type.dtype) {
    return reshape(x, type.shape);
  }
  // The kernel splits an element into a new last axis, or joins the last axis into one.
  const int from = size_of(x.dtype);
  const int to = size_of(type.dtype);
  Shape before = from < to ? type.shape : x.shape;
  Shape after = before;
  if (from != to) {
    (from < to ? before : after).emplace_back(std::max(from, to) / std::min(from, to));
  }
  return reshape(x.writer->write(Builtin::BITCAST, {reshape(x, before)}, {type.dtype, after}),
                 type.shape);
}

Tensor operator-(const Tensor& x) {
  return apply(Builtin::NEG, x);
}

Tensor operator+(const Tensor& a, const Tensor& b) {
  return combine(Builtin::ADD, a, b);
}

Tensor operator-(const Tensor& a, const Tensor& b) {
  return combine(Builtin::SUB, a, b);
}

Tensor operator*(const Tensor& a, const Tensor& b) {
  return combine(Builtin::MUL, a, b);
}

Tensor operator/(const Tensor& a, const Tensor& b) {
  return combine(Builtin::DIV, a, b);
}

Tensor operator+(const Tensor& a, double b) {
  return a + like(a, b);
}

Tensor operator-(const Tensor& a, double b) {
  return a - like(a, b);
}

Tensor operator*(const Tensor& a, double b) {
  return a * like(a, b);
}

Tensor minimum(const Tensor& a, const Tensor& b) {
  return combine(a.dtype == DType::Bool ? Builtin::LOGICAL_AND : Builtin::MINIMUM, a, b);
}

Tensor maximum(const Tensor& a, const Tensor& b) {
  return combine(a.dtype == DType::Bool ? Builtin::LOGICAL_OR : Builtin::MAXIMUM, a, b);
}

Tensor absolute(const Tensor& x) {
  return is_float(x.dtype) ? apply(Builtin::ABS, x) : maximum(x, -x);
}

Tensor equal(const Tensor& a, const Tensor& b) {
  return compare(Builtin::EQUAL, a, b);
}

Tensor less(const Tensor& a, const Tensor& b) {
  return compare(Builtin::LESS, a, b);
}

Tensor is_negative(const Tensor& x) {
  return less(x, like(x, 0));
}

}  // namespace kiln::emit_tflite
