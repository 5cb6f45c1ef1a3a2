#pragma once

// Steps that most quantised ops share. Their results are plain integers: the importer gives an
// op's result its quantisation.

#include <span>

#include "graph/builder.h"

namespace kiln {

/// How a tensor with one scale stores its numbers, and the stored values that it may take.
struct Encoding {
  DType dtype = DType::Int8;
  float scale = 1;
  int32_t zero_point = 0;
  int32_t lowest = 0;
  int32_t highest = 0;

  /// Every value of an integer type, standing for itself.
  static Encoding plain(DType dtype);

  /// The same, within a range of real numbers.
  Encoding limited_to(float lower, float upper) const;

  /// Whether each stored value stands for the same in both, to within half a step.
  bool agrees_with(const Encoding& other) const;
};

/// Throws Error unless the type has 8 or 16 bits, or is Int32, and has exactly one scale.
Encoding encoding_of(const Type& type);
inline Encoding encoding_of(Value x) {
  return encoding_of(x.type());
}

/// Whether `x` holds 8-bit or 16-bit integers that stand for real numbers.
bool is_quantized(Value x);

/// `x`, for an op that has no quantised form. Throws Error if it is quantised.
Value require_plain(Value x);

/// Integers with one zero point and a scale that does not matter, as Conv and MatMul take them.
Value with_zero_point(Builder& b, Value x, int64_t zero_point);

/// x - zero point, as Int32.
Value centered(Builder& b, Value x);

/// Stores Int32 `steps` of the encoding's scale: adds the zero point, clamps and converts.
Value store_steps(Builder& b, Value steps, const Encoding& encoding);

/// The same for Float32 steps, which are rounded to the nearest.
Value store_real_steps(Builder& b, Value steps, const Encoding& encoding,
                       UnaryKind rounding = UnaryKind::RoundEven);

/// A Float32 multiplier that is larger by its last bits, so that rounding its products to even
/// sends ties away from zero, as TFLite does. A power of two makes ties common.
double past_ties(double multiplier);

/// Stores Int32 or Int64 `sums` times one multiplier, or one for each index of the last axis.
/// Unless `exact`, Int32 sums are multiplied in Float32.
Value requantize(Builder& b, Value sums, std::span<const double> multipliers,
                 const Encoding& encoding, bool exact);
Value requantize(Builder& b, Value sums, double multiplier, const Encoding& encoding, bool exact);

/// One value for the whole tensor, or one for each index along the quantisation's axis, shaped to
/// broadcast against a tensor of `rank`.
Value scales_of(Builder& b, const Quantization& quantization, int rank);
Value zero_points_of(Builder& b, const Quantization& quantization, int rank);

/// The numbers that `x` stands for, in the type `real`. A float `x` is only converted.
Value dequantize(Builder& b, Value x, DType real = DType::Float32);

/// Stores real numbers, with ties rounded away from zero.
Value store_real(Builder& b, Value x, const Encoding& encoding);

}  // namespace kiln
