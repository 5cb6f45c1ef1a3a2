#pragma once

// Discrete Fourier transforms over the last axes of a tensor, of any length that is known when the
// model is compiled. They are built from matrix products with small tables.

#include "graph/builder.h"

namespace kiln {

/// Complex64 to Complex64, over the last `axes` axes. The inverse divides by the length.
Value fft(Builder& b, Value z, int axes, bool inverse);

/// Float32 to Complex64. The last axes are first cropped or padded with zeros to `lengths`, and the
/// last one keeps only its length / 2 + 1 distinct frequencies.
Value real_fft(Builder& b, Value x, const std::vector<int64_t>& lengths);

/// The inverse of real_fft, whose result has `lengths` as its last extents.
Value inverse_real_fft(Builder& b, Value z, const std::vector<int64_t>& lengths);

}  // namespace kiln
