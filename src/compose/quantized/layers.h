#pragma once

// What convolutions, dense layers and recurrent layers share. A layer is float, quantised, or
// hybrid: float activations that are quantised at run time to meet 8-bit weights.

#include <vector>

#include "compose/quantized/encoding.h"
#include "compose/quantized/narrow_matrix.h"

namespace kiln {

/// Weights with their scales set apart, so that they can be transposed and joined.
struct Weights {
  /// Floats, or integers with one zero point.
  Value values;
  /// None for floats. Otherwise one, or one for each output.
  std::vector<float> scales;

  bool is_quantized() const { return !scales.empty(); }
};

/// Prepares `stored` weights, whose outputs lie along `output_axis`, for the activations `x`.
Weights weights_for(Builder& b, Value x, Value stored, int output_axis);

/// Joins the rows of several matrices of weights.
Weights stack_weights(Builder& b, Value x, const Values& matrices);

/// `bias` may be none, and may have any shape with one element for each output.
Value add_bias(Builder& b, Value x, Value bias);

/// How a hybrid layer quantises its input: with a scale for each index before `first_axis`.
class DynamicQuantization {
 public:
  DynamicQuantization(Builder& b, Value x, int first_axis, bool asymmetric);

  /// The tensor that was measured, or that tensor padded with zeros, as Int8.
  Value quantize(Value x) const;
  /// The same as Float32, less the zero point.
  Value steps(Value x) const;

  /// The real product, from the Int32 `sums` of such integers times the weights, which are
  /// summed over `summed_axes`, and whose outputs lie along the last axis of `sums`.
  Value restore(Value sums, const Weights& weights, const std::vector<int64_t>& summed_axes) const;
  /// The same from Float32 sums of steps.
  Value restore_steps(Value sums, const Weights& weights) const;

  /// The real product of the tensor that was measured and weights without zero points. Given the
  /// scales of `weights`, it takes them for the matrix's own, and sums in integers.
  Value multiply(Value x, const NarrowMatrix& matrix, const Weights& weights) const;

 private:
  Value rounded(Value x) const;
  /// `totals` are the sums for inputs of 1.
  Value without_zero_point(Value sums, FunctionRef<Value()> totals) const;

  Builder& b_;
  Value scale_;
  Value inverse_;
  /// None if symmetric.
  Value zero_point_;
};

/// x[..., k] times float or hybrid weights[outputs, k], or [..., k, outputs] unless `transposed`.
Value real_product(Builder& b, Value x, const Weights& weights, bool asymmetric,
                   bool transposed = true);

}  // namespace kiln
