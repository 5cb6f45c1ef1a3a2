#pragma once

// The fixed-point arithmetic of TFLite 2.19's reference kernels, bit for bit, as graph nodes.
// A number with `integer_bits` has that many bits before its point, not counting the sign.

#include <span>

#include "graph/builder.h"

namespace kiln {

/// mantissa * 2^(exponent - 31)
struct Multiplier {
  int32_t mantissa = 0;
  int32_t exponent = 0;

  /// The mantissa rounded to 16 bits.
  int32_t short_mantissa() const;
};

/// Throws Error unless `real` is finite.
Multiplier to_multiplier(double real);

/// Multipliers as Int32 tensors.
struct Scaling {
  Value mantissa;
  Value exponent;
};

/// Int32 `x` times a multiplier, rounded twice.
Value rescale(Builder& b, Value x, const Scaling& scaling);

/// `x` times one multiplier, or one for each index of its last axis, as Int32. An Int64 `x` is
/// rounded once, and its multipliers have 16 bits.
Value rescale(Builder& b, Value x, std::span<const double> multipliers);
Value rescale(Builder& b, Value x, double multiplier);

/// The product of two numbers, which has the integer bits of both.
Value multiply_high(Builder& b, Value x, Value y);
Value shift_left(Builder& b, Value x, int count);
Value shift_right(Builder& b, Value x, int count);
/// x * 2^exponent, saturated, with ties rounded away from zero.
Value scale_by_power(Builder& b, Value x, int exponent);
/// Clamps to the range of the narrower `dtype`, and converts to it.
Value narrow(Builder& b, Value x, DType dtype);

// Functions of Int16 or Int32 numbers. Their results have no integer bits.

/// For x <= 0.
Value fixed_exp(Builder& b, Value x, int integer_bits);
Value fixed_logistic(Builder& b, Value x, int integer_bits);
Value fixed_tanh(Builder& b, Value x, int integer_bits);

// Functions of positive Int32 numbers.

Scaling fixed_reciprocal(Builder& b, Value x, int integer_bits);
/// Of a whole number.
Scaling fixed_inverse_sqrt(Builder& b, Value x);
/// For x >= 1. The result has `result_bits` integer bits.
Value fixed_log(Builder& b, Value x, int integer_bits, int result_bits);

}  // namespace kiln
