#pragma once

#include <initializer_list>

#include "graph/builder.h"

namespace kiln {

/// Evaluates a polynomial whose coefficients start with that of the highest power.
inline Value polynomial(Builder& b, Value x, std::initializer_list<double> coefficients) {
  Value sum;
  for (const double coefficient : coefficients) {
    sum = sum ? b.add(b.mul(sum, x), coefficient) : b.scalar_like(x, coefficient);
  }
  return sum;
}

}  // namespace kiln
