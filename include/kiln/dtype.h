#pragma once

#include <cstdint>
#include <string_view>

namespace kiln {

/// The type of a tensor's elements. Bool takes one byte, which holds 0 or 1.
enum class DType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  /// Bytes of any length. An element only refers to them; see `Array::string_at`.
  String,
};

/// The size of one element in bytes.
int size_of(DType dtype);

/// NumPy's name for the type, such as "float32".
std::string_view name_of(DType dtype);

constexpr bool is_signed_integer(DType dtype) {
  return dtype >= DType::Int8 && dtype <= DType::Int64;
}
constexpr bool is_unsigned_integer(DType dtype) {
  return dtype >= DType::UInt8 && dtype <= DType::UInt64;
}
constexpr bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}
constexpr bool is_float(DType dtype) {
  return dtype >= DType::Float16 && dtype <= DType::Float64;
}

}  // namespace kiln
