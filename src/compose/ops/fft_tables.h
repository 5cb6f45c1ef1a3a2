#pragma once

#include <complex>
#include <numbers>

#include "graph/builder.h"

namespace kiln {

using Complex = std::complex<double>;

/// exp(-2 pi i * numerator / denominator)
inline Complex root_of_unity(int64_t numerator, int64_t denominator) {
  const double turns =
      static_cast<double>(numerator % denominator) / static_cast<double>(denominator);
  return std::polar(1.0, -2 * std::numbers::pi * turns);
}

/// Float32 [count, 2].
inline Value complex_table(Builder& b, int64_t count, FunctionRef<Complex(int64_t)> entry) {
  Array table(DType::Float32, {count, 2});
  for (int64_t i = 0; i < count; ++i) {
    const Complex value = entry(i);
    table.set_double(2 * i, value.real());
    table.set_double((2 * i) + 1, value.imag());
  }
  return b.constant(table);
}

}  // namespace kiln
