#pragma once

// Elementwise functions of quantised tensors, as table lookups.

#include "compose/quantized/encoding.h"

namespace kiln {

/// An elementwise function of `x`. For 8 bits it is computed ahead for all 256 values, and a lookup
/// in the result of another lookup becomes one.
Value tabulate(Builder& b, Value x, FunctionRef<Value(Value)> function);

/// function(operands), which is elementwise. Where that would follow a lookup, and each operand is
/// a scalar constant, one 8-bit tensor or a lookup by it, the whole becomes one lookup:
///
///     x * lookup(x, t)  =>  lookup(x, i * t[i])
Value extend_lookup(Builder& b, const Values& operands, FunctionRef<Value(const Values&)> function);

/// A real function of quantised `x`, through the table that TFLite fills in Float32: of all values
/// for 8 bits, and of 513 to interpolate between for 16.
Value sample(Builder& b, Value x, const Encoding& output, FunctionRef<float(float)> function);

/// The 513 samples of `function` for Int16 inputs that stand for scale * (x - zero point), and for
/// outputs of `output_scale`, computed in `Real`.
template <typename Real>
Array sample_int16(Real scale, int32_t zero_point, Real output_scale,
                   FunctionRef<Real(Real)> function);

/// Interpolates such samples at `x`, which lies in Int16's range. Both it and the result are Int32.
Value interpolate(Builder& b, Value x, Array samples);

/// The logistic function and tanh of quantised Int16, whose results have 15 fractional bits.
Value logistic_int16(Builder& b, Value x);
Value tanh_int16(Builder& b, Value x);

/// The exponent, if `scale` is a power of two within TFLite's tolerance.
std::optional<int> exact_log2(float scale);

}  // namespace kiln
