#include "emit/tflite/element_types.h"

#include "emit/tflite/ops/arithmetic.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

bool is_held_as_bits(DType dtype) {
  return dtype == DType::UInt64 || dtype == DType::Complex64;
}

Array hold(const Array& array) {
  const DType dtype = held_type(array.dtype());
  if (is_held_as_bits(array.dtype())) {
    return Array::copy(dtype, array.shape(), array.data());
  }
  if (is_integer(dtype)) {
    return Array::from_integers(dtype, array.shape(), array.integers());
  }
  Array held(dtype, array.shape());
  for (int64_t i = 0; i < array.size(); ++i) {
    held.set_double(i, array.double_at(i));
  }
  return held;
}

}  // namespace

DType held_type(DType dtype) {
  if (dtype == DType::Bool) {
    return dtype;
  }
  if (dtype == DType::Float64) {
    fail("TFLite has no float64 arithmetic, and float32 could give another answer here");
  }
  if (is_float(dtype)) {
    return DType::Float32;
  }
  return size_of(dtype) == 8 || dtype == DType::UInt32 ? DType::Int64 : DType::Int32;
}

Type held_type(const Type& type) {
  if (type.quantization) {
    fail("it is quantised, and only float models are converted");
  }
  return {held_type(type.dtype), type.shape};
}

Tensor hold(const Tensor& x) {
  const DType dtype = held_type(x.dtype);
  if (dtype == x.dtype) {
    return x;
  }
  if (x.constant) {
    return x.writer->constant(hold(*x.constant));
  }
  return is_held_as_bits(x.dtype) ? bitcast(x, {dtype, x.shape}) : cast(x, dtype);
}

Tensor release(const Tensor& held, DType dtype) {
  return is_held_as_bits(dtype) ? bitcast(held, {dtype, held.shape}) : cast(held, dtype);
}

Tensor narrow(const Tensor& held, DType dtype) {
  return size_of(dtype) < size_of(held.dtype) ? hold(release(held, dtype)) : held;
}

Tensor cast_held(const Tensor& held, DType from, DType to) {
  if ((from == DType::UInt64 && is_float(to)) || (is_float(from) && to == DType::UInt64)) {
    fail("TFLite cannot convert between uint64 and floats");
  }
  const Tensor result = cast(held, held_type(to));
  return from == DType::Bool ? result : narrow(result, to);
}

Tensor bitcast_held(const Tensor& held, DType from, const Type& to) {
  const Tensor bits = is_held_as_bits(from) ? held : release(held, from);
  return hold(bitcast(bits, {is_held_as_bits(to.dtype) ? DType::Int64 : to.dtype, to.shape}));
}

}  // namespace kiln::emit_tflite
